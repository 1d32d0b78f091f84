// Which move pays. Pure: it reads the scheduler and proposes, and the caller carries it out.
#pragma once

#include <optional>
#include <string>

#include "gang/scheduler.h"

namespace psched::migrate {

struct Move {
  Apid apid{};
  gang::Places to;
  std::string why;  // For the log.
};

class Balancer {
 public:
  // Call it after decide(), and at next_look(). Gangs on drained nodes and beneath a prime
  // application come first, and are the only ones moved while /Migrate/Enabled is off.
  std::optional<Move> propose(const gang::Scheduler& scheduler, Time now);
  std::optional<Time> next_look() const;

  // Every move, those by hand too: its cost prices the next, and it is not undone soon.
  void report(Apid apid, bool arrived, Bytes moved, Duration took, Time now);
  void forget(Apid apid);
};

}  // namespace psched::migrate
