// Looks for places for one posted application, given the earmarks of those ahead of it: first
// beside the earmarks, then by overtaking them, then by preempting. It launches nothing.
#pragma once

#include <optional>
#include <unordered_map>

#include "gang/policy/preemption.h"
#include "gang/state/state.h"

namespace psched::gang {

// By posted application: how many others took its earmarked room with no promise to end in time.
using OvertakeCounts = std::unordered_map<Apid, unsigned>;

// Whether its --time ends before the earmark's application could start anyway.
bool ends_before_start(const Application& app, const Earmark& earmark);

class RoomSearch {
 public:
  enum class Way : unsigned char { freely, overtaking, preempting };
  struct Result {
    Places places;
    Way way = Way::freely;
  };

  RoomSearch(const State& state, const OvertakeCounts& overtaken)
      : state_(state), overtaken_(overtaken), preemption_(state) {}

  std::optional<Result> find(const Application& app, Earmarks ahead);
  void on_launched() { preemption_.refresh(); }

  // Where an earmark's wait is unknown, /Gang/Overtakes applications may go ahead of it regardless.
  bool allows_blind_overtaking(const Earmark& earmark) const;
  const Preemption& preemption() const { return preemption_; }
  // How often it has looked at the whole machine, which is what takes time.
  unsigned searches() const { return searches_; }

 private:
  bool may_overtake(const Application& app, const Earmark& earmark) const;
  std::optional<Places> attempt(const Application& app, Attempt how, Earmarks respected);
  std::optional<Places> search(const Application& app, Attempt how, Earmarks respected);

  const State& state_;
  const OvertakeCounts& overtaken_;
  Preemption preemption_;
  unsigned searches_ = 0;
};

}  // namespace psched::gang
