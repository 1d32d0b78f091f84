// The kernel's CPU weights for the gangs' cgroups. The slicer's own.
//
// A weight counts only among siblings, and a gang may lie beneath mirrors of its submitter's
// cgroups. So a mirror weighs what the gangs in it do together, and is idle while they all fill.
// Each gang then gets the time that it would if all lay side by side.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "gang/api/timetable.h"

namespace psched::daemon {

class WeightTree {
 public:
  static constexpr unsigned kIdle = 0;
  using Write = std::function<void(const std::string& group, unsigned weight)>;

  struct Claim {
    gang::Mode mode = gang::Mode::frozen;
    double weight = gang::kUsualWeight;
    double demand = 1;  // The part of the time for which it wants its CPUs.
    bool operator==(const Claim&) const = default;
  };

  explicit WeightTree(Write write) : write_(std::move(write)) {}

  void set(const std::string& group, const Claim& claim);
  void remove(const std::string& group);
  // Writes what those two have changed.
  void apply();

 private:
  struct Node {
    std::string path;
    Node* parent = nullptr;  // None for the top of a tree, whose weight is not ours to change.
    std::set<Node*> children;
    Claim claim;
    std::optional<unsigned> written;  // An earlier daemon may have left any.
  };

  Node& node_of(const std::string& path, bool is_top);
  static Claim joint_claim(const Node& parent);
  void write_children(const Node& parent);

  Write write_;
  std::map<std::string, Node> nodes_;  // By path.
  // The groups in which a claim has changed. A path sorts after its parent's, so children are
  // first.
  std::set<std::string, std::greater<>> stale_;
};

}  // namespace psched::daemon
