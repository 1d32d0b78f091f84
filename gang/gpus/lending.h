// Lends the GPU of an idle or a long application to a short one. The lender's state on it is parked
// in the host's memory meanwhile, and can return only to the same GPU.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

class GpuLending {
 public:
  // Before the posted list is gone through: brings back each lender whose GPU is free.
  void take_back(State& state);
  // After it: parks one for the first application that waits for GPUs, if that pays.
  void lend(State& state);

  std::optional<Time> next_review() const { return next_review_; }

 private:
  bool has_passed(const State& state, Time when);
  bool may_be_parked(const State& state, const Application& app);
  bool should_make_way(const State& state, const Application& holder, const Application& claimant);
  void park_late_borrower(State& state);

  std::optional<Time> next_review_;
};

}  // namespace psched::gang
