#include "psched/daemon/slicing/weight_tree.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernel_iface/cpu_control.h"
#include "kernel_iface/mirrors.h"

namespace psched::daemon {
namespace {

// What the kernel gives an idle group: 3, where the default is 1024.
constexpr double kWeightOfIdleGroup = 0.3;
// A sleeper adds nothing to its mirror's weight, unless all that are in there sleep.
constexpr double kLeastDemand = 1e-6;

}  // namespace

WeightTree::Node& WeightTree::node_of(const std::string& path, bool is_top) {
  const auto [found, is_new] = nodes_.try_emplace(path, Node{path});
  Node& node = found->second;
  if (is_new && !is_top) {
    const kernel::Cgroup above = kernel::Cgroup(path).parent();
    node.parent = &node_of(above.path(), !kernel::is_mirror(above));
    node.parent->children.insert(&node);
    stale_.insert(above.path());
  }
  return node;
}

void WeightTree::set(const std::string& group, const Claim& claim) {
  Node& node = node_of(group, false);
  if (std::exchange(node.claim, claim) != claim) stale_.insert(node.parent->path);
}

void WeightTree::remove(const std::string& group) {
  const auto found = nodes_.find(group);
  if (found == nodes_.end()) return;
  Node* parent = found->second.parent;
  if (parent != nullptr) parent->children.erase(&found->second);
  stale_.erase(group);
  nodes_.erase(found);
  if (parent == nullptr) return;
  if (parent->children.empty()) return remove(std::string(parent->path));
  stale_.insert(parent->path);
}

void WeightTree::apply() {
  while (!stale_.empty()) {
    const Node& node = nodes_.at(stale_.extract(stale_.begin()).value());
    write_children(node);
    if (node.parent != nullptr) set(node.path, joint_claim(node));
  }
}

// The kernel divides a group's weight among those of its children that want to run at the moment.
WeightTree::Claim WeightTree::joint_claim(const Node& parent) {
  gang::Mode mode = gang::Mode::frozen;
  double weight = 0;
  double demand = 0;
  for (const Node* child : parent.children) {
    const Claim& claim = child->claim;
    if (claim.mode == gang::Mode::frozen) continue;
    const double wanted = std::max(claim.demand, kLeastDemand);
    mode = std::max(mode, claim.mode);
    weight += wanted * (claim.mode == gang::Mode::filling ? kWeightOfIdleGroup : claim.weight);
    demand += wanted;
  }
  // Its next turn will most likely want the same weight again, which then need not be written.
  if (mode != gang::Mode::running) return {mode, parent.claim.weight};
  demand = std::min(demand, 1.0);
  return {mode, weight / demand, demand};
}

void WeightTree::write_children(const Node& parent) {
  double scale = 1;
  for (const Node* child : parent.children) {
    while (child->claim.weight * scale > kernel::CpuControl::kHeaviest) scale /= 2;
  }
  for (Node* child : parent.children) {
    const unsigned weight =
        child->claim.mode == gang::Mode::filling
            ? kIdle
            : static_cast<unsigned>(std::max(1.0, std::round(child->claim.weight * scale)));
    // The cgroups thread wakes an idle mirror in which an application is to start or to die.
    const bool may_be_awake = weight == kIdle && !child->children.empty();
    if (std::exchange(child->written, weight) != weight || may_be_awake)
      write_(child->path, weight);
  }
}

}  // namespace psched::daemon
