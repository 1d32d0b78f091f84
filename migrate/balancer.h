// Which move pays. Pure: it reads the scheduler and proposes, and the caller carries it out.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "gang/api/scheduler.h"

namespace psched::migrate {

struct Goal;

struct Move {
  Apid apid{};
  gang::Places to;
  std::string why;  // For the log.
};

class Balancer {
 public:
  // Call it after decide(), and at next_look(). Gangs that must leave their CPUs, as those on a
  // drained node must, come first, and are the only ones moved while /Migrate/Enabled is off.
  std::optional<Move> propose(const gang::Scheduler& scheduler, Time now);
  std::optional<Time> next_look() const { return next_look_; }

  // Every move, those by hand too: its cost prices the next, and it is not undone soon.
  void report(Apid apid, bool arrived, Bytes moved, Duration took, Time now);
  void forget(Apid apid) { histories_.erase(apid); }

 private:
  class Search;

  // What is remembered of a gang's moves, so that it is not moved back and forth.
  struct History {
    Time cooldown_until;
    CpuSet previous_cpus;
    Time no_return_until;  // To those.
    unsigned failures = 0;
    bool proposed = false;  // The next report is of our own move.
    CpuSet leaving;         // The CPUs that it had when that was proposed.
  };

  void note_candidates(const gang::Scheduler& scheduler, const std::vector<Goal>& goals, Time now);
  Duration cost_of(Bytes bytes) const;

  std::unordered_map<Apid, History> histories_;
  // Among many gangs, some asleep: each gang that a goal names, with its time in slices when one
  // first did.
  std::unordered_map<Apid, Duration> candidates_;
  std::ptrdiff_t sleepers_ = 0;
  Time last_sleeper_found_;
  // Measured, with a guess to start from.
  Duration overhead_ = std::chrono::milliseconds(1);
  double bytes_per_second_ = 1e9;

  std::uint64_t version_seen_ = 0;
  // A sweep examines the goals a few at a time: this is where to go on, and how many it has seen.
  std::size_t cursor_ = 0;
  std::size_t examined_ = 0;
  bool sweeping_ = false;
  std::optional<Time> look_after_sweep_;
  std::optional<Time> next_look_;
};

}  // namespace psched::migrate
