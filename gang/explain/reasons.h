// Why an application waits, in words.
#pragma once

#include <string>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

// Of a launched application. Empty if it only takes turns.
std::string why_stopped(const Application& app);

// What is free on each node. Every posted application's reason draws on it.
struct NodeSurvey {
  struct Node {
    unsigned open_cpus = 0;
    Bytes memory = 0;
    NodeState state = NodeState::up;
    NodeRole role = NodeRole::any;
  };
  std::vector<Node> nodes;
  Bytes memory = 0;
};

// The daemon asks about every posted application after a decision, so this surveys the nodes once
// for each decision, and words a reason once for each shape.
class Explainer {
 public:
  explicit Explainer(const State& state) : state_(state) {}

  // Empty for a launched application that only takes turns.
  std::string reason(const Application& app) const;
  // Of a posted one.
  Wait wait(const Application& app) const;

 private:
  const Shape::Explanation& explain(const Shape& shape) const;
  const NodeSurvey& survey() const;

  const State& state_;
  mutable NodeSurvey survey_;
  mutable std::uint64_t surveyed_version_ = 0;
};

}  // namespace psched::gang
