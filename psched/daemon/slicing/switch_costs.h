// What it costs when each gang makes way, smoothed for the scheduler to tune the slice by.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "config/units.h"

namespace psched::daemon {

class SwitchCosts {
 public:
  // Returns its cost if that has changed enough to matter.
  std::optional<Duration> add(Apid apid, Duration cost);
  void forget(Apid apid) { gangs_.erase(apid); }

 private:
  struct History {
    std::deque<Duration> recent;
    std::optional<Duration> reported;
  };

  std::map<Apid, History> gangs_;
};

}  // namespace psched::daemon
