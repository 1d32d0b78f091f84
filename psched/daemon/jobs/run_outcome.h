// What one run does to its task: whether the task is over, and how, or waits again.
#pragma once

#include <span>

#include "psched/daemon/jobs/job.h"
#include "psched/protocol/runner.h"

namespace psched::daemon {

struct RunOutcome {
  // `waiting` if its program was never started.
  TaskState state = TaskState::waiting;
  int status = 0;
  std::string ending;
  WallTime when;
  bool out_of_memory = false;
  protocol::Use use;
};

RunOutcome lost_run(WallTime when, int status = 1);
// Whether the record of an application that has ended says it all. If not, its notes are needed.
bool is_reported(const AppRecord& run);
// Whether they say that its program ended by itself.
bool ran_to_end(std::span<const protocol::RunNote> notes);
// `run` is null if that has been lost, as in a reboot.
RunOutcome outcome_of(const AppRecord* run, std::span<const protocol::RunNote> notes, WallTime now);

// The same for a task of a slot's lease, from that task's notes. `slot` is null while it goes on.
RunOutcome outcome_in_slot(const AppRecord* slot, std::span<const protocol::RunNote> notes,
                           WallTime now);

void begin_run(TaskRecord& task, Apid apid, WallTime when);
void end_run(TaskRecord& task, const RunOutcome& outcome, const protocol::JobOptions& options);
// Has one that has ended wait again. No run so far has an apid above `last`.
void run_again(TaskRecord& task, Apid last);
// One that runs is only marked, for end_run().
void cancel(TaskRecord& task, const std::string& why, WallTime when);

}  // namespace psched::daemon
