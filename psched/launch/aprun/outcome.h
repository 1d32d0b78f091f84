// Turns the ends of an application's PEs into aprun's exit status and messages.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "psched/launch/shepherd/report.h"
#include "psched/protocol/records.h"

namespace psched::launch {

// As strsignal has it: "Killed".
std::string describe_signal(int signal);

// What to add to the sentence about a failed PE, if a limit may be the cause.
std::string describe_limits_hit(const Report& report, const protocol::ProcessLimits& limits);

// Under -q, a lone PE that exits or loses its reader is as silent as it would be without aprun.
bool speaks_for_itself(const Report& failure, std::size_t pes,
                       const protocol::ProcessLimits& limits);

class Outcome {
 public:
  // Each takes a report of that kind, and returns the sentence that tells the user.
  std::string failed(const Report& report, const protocol::ProcessLimits& limits);
  std::string aborted(const Report& report);
  std::string unfinalized(const Report& report);

  // The whole application ended by a signal: it was killed, or had not yet started.
  void ended_by(int signal) { signals_.insert(signal); }
  void launch_failed() { launch_failed_ = true; }

  int status() const;
  // The one that the status stands for, if it does for any.
  std::optional<int> fatal_signal() const;
  // For the history: "exit 0", "signal 9".
  std::string ending() const;
  // ALPS's "exit codes" and "exit signals" lines.
  std::string summary(Apid apid) const;

 private:
  std::set<int> codes_;
  std::set<int> signals_;
  bool launch_failed_ = false;
};

}  // namespace psched::launch
