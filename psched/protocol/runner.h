// What passes between the daemon and a runner: the aprun that it starts for one run of a detached
// job's task, or for a slot. Runners outlive daemons, and upgrades.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernel_iface/self_identity.h"
#include "psched/protocol/job_spec.h"

namespace psched::protocol {

inline constexpr const char* kRunnerName = "aprunner";  // As its argv[0].
inline constexpr const char* kRunnerVariable = "PSCHED_RUNNER";
inline constexpr int kSpecDescriptor = 3;
inline constexpr int kNotesDescriptor = 4;

// In kRunnerVariable, which with PSCHED_DIR is the whole of its environment.
struct RunnerOrder {
  kernel::Identity owner;
  Apid apid{};
  PatternValues task;
  bool has_device_rules = false;  // Its submitter has, and the runner itself is not under them.
  bool is_slot = false;           // Its tasks come in leases, and its notes are its own.
  PSCHED_FIELDS(owner, apid, task, has_device_rules, is_slot)
};

std::string encode_order(const RunnerOrder& order);
RunnerOrder decode_order(std::string_view text);

// A runner adds one to the job's notes before any PE exists, and waits for the disk. It adds
// another at the end. So a daemon can tell what has run, whatever became of the last one.
struct RunNote {
  Apid apid{};
  TaskIndex index = 0;
  WallTime when;
  std::optional<int> status;  // At the end.
  std::string problem;        // Why it was not started; without a status, it may be later.
  // These two are a worker's, at the end of a task.
  std::optional<Use> use;
  std::optional<bool> was_cut_short;  // The slot had been told to end.
  PSCHED_FIELDS(apid, index, when, status, problem, use, was_cut_short)
};

std::string encode_note(const RunNote& note);
// Of one run, or of all. A line that a crash has torn is passed over.
std::vector<RunNote> decode_notes(std::string_view text, std::optional<Apid> run);

}  // namespace psched::protocol
