// Looks for places for one posted application, given the earmarks of those ahead of it: first
// beside the earmarks, then by overtaking them, then by preempting. It launches nothing.
#pragma once

#include <optional>

#include "gang/policy/overtaking.h"
#include "gang/policy/preemption.h"
#include "gang/state/state.h"

namespace psched::gang {

class RoomSearch {
 public:
  enum class Way : unsigned char { freely, overtaking, preempting };
  struct Result {
    Places places;
    Way way = Way::freely;
  };

  RoomSearch(const State& state, const Overtaking& overtaking)
      : state_(state), overtaking_(overtaking), preemption_(state) {}

  std::optional<Result> find(const Application& app, Earmarks ahead);
  void on_launched() { preemption_.refresh(); }

  const Preemption& preemption() const { return preemption_; }
  // How often it has looked at the whole machine, which is what takes time.
  unsigned searches() const { return searches_; }

 private:
  std::optional<Places> attempt(const Application& app, Attempt how, Earmarks respected);
  std::optional<Places> search(const Application& app, Attempt how, Earmarks respected);

  const State& state_;
  const Overtaking& overtaking_;
  Preemption preemption_;
  unsigned searches_ = 0;
};

}  // namespace psched::gang
