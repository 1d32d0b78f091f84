// What happens when a leader is stopped, and nobody who is at work holds the memory that it needs.
// Its followers are parked, the last in the order first. If none can be, and the wait has gone on
// for long enough, the one that has done least is ended.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gang/state/memory_pool.h"

namespace psched::gang {

// The applications of a pool that are not growing.
struct Bystanders {
  std::vector<const Application*> idle;
  Bytes held_by_idle = 0;
  bool will_free_some = false;  // Enough to wait for.
  bool is_leaving = false;      // One is being saved or ended.
};

// The growing applications of one pool.
struct Race {
  MemoryPool pool;
  const Application* leader = nullptr;
  std::vector<const Application*> followers;
  Bytes held_by_followers = 0;
  Bytes held_for_other_pools = 0;  // By growers that those have stopped, and will let go.

  // It looks over the launched list when it is first asked.
  bool has_followers_in_the_way() const { return held_by_followers >= pool.step() / 4; }
  const Bystanders& bystanders(const State& state) const;
  mutable std::optional<Bystanders> known_bystanders;
};

class Deadlocks {
 public:
  // Takes the races whose leaders are stopped. Returns whether it has parked or ended anyone.
  bool break_one(State& state, std::span<const Race> stuck);
  std::optional<Time> next_review() const { return next_review_; }

 private:
  bool break_up(State& state, const Race& race, Time since);
  bool has_come(const State& state, Time when);

  std::map<std::string, Time> since_;  // By the name of the pool.
  std::optional<Time> next_review_;
};

}  // namespace psched::gang
