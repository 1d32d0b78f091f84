// Looks for places for posted applications. It launches nothing.
#pragma once

#include <optional>

#include "gang/queue/preemption.h"
#include "gang/state/state.h"

namespace psched::gang {

class RoomSearch {
 public:
  explicit RoomSearch(const State& state) : state_(state), preemption_(state) {}

  // It does not repeat what has failed for the same shape since room last came free.
  std::optional<Placement> attempt(const Application& app, Attempt how, Earmarks respected);
  void on_launched() { preemption_.refresh(); }

  const Preemption& preemption() const { return preemption_; }
  // How often it has looked at the whole machine, which is what takes time.
  unsigned searches() const { return searches_; }

 private:
  std::optional<Placement> search(const Application& app, Attempt how, Earmarks respected);

  const State& state_;
  Preemption preemption_;
  unsigned searches_ = 0;
};

}  // namespace psched::gang
