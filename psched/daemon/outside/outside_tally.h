// Works out from one scan to the next which processes outside psched have used its CPUs. It has no
// clock and reads nothing.
//
// A process that comes and goes between two scans is never seen, so its time counts for the parent
// that has waited for it.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "psched/daemon/outside/outside_port.h"

namespace psched::daemon {

struct BusyProcess {
  ProcessSample sample;
  Duration used{};
  Duration by_children{};   // The part of that.
  double load = 0;          // In CPUs.
  bool never_idle = false;  // It was running, or waiting for a CPU, at both scans.
};

class OutsideTally {
 public:
  explicit OutsideTally(CpuSet managed) : managed_(std::move(managed)) {}

  // An application has ended, and whoever waits for its aprun inherits this much.
  void note_ended(UserId uid, Duration cpu_time) { ended_[uid] += cpu_time; }
  // `ours` are psched's own processes; their descendants are too. The first scan yields nothing.
  std::vector<BusyProcess> add(const ProcessScan& scan, const std::set<pid_t>& ours);

 private:
  struct Seen {
    kernel::ProcessStat stat;
    bool ours = false;
    Duration uncollected{};  // Counted already, of children that it has yet to wait for.
  };
  using Processes = std::unordered_map<pid_t, Seen>;

  static Processes classify(const ProcessScan& scan, const std::set<pid_t>& ours);
  std::unordered_map<pid_t, Duration> counted_before(const Processes& now) const;
  void deduct_applications(std::vector<BusyProcess>& busy);

  CpuSet managed_;
  Processes last_;
  std::optional<Time> last_taken_;
  std::map<UserId, Duration> ended_;
  Duration left_over_{};  // Of the last scan's ended_: their apruns had not been waited for yet.
};

}  // namespace psched::daemon
