// Under equal shares, the long gang of a user who always has company would take several times as
// long as in a queue. So a gang's turn grows, up to a bound, with the time for which its owner has
// had to share CPUs with other users since it was launched. Only waiting earns that: a gang that is
// split or restarted begins again with nothing. Where the site gives weights, those alone decide.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

class Seniority {
 public:
  // It does nothing but arrange for a review until one is due.
  void review(State& state);
  std::optional<Time> next_review() const { return next_review_; }

 private:
  std::optional<Time> next_review_;
};

}  // namespace psched::gang
