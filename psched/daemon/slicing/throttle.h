// Puts one gang into a mode, with no more writes to the kernel than that takes. The slicer's own.
#pragma once

#include "psched/daemon/slicing/gang.h"
#include "psched/daemon/slicing/weight_tree.h"

namespace psched::daemon {

class Throttle {
 public:
  Throttle(GangPtr gang, WeightTree& weights) : gang_(std::move(gang)), weights_(weights) {}
  Throttle(const Throttle&) = delete;
  Throttle& operator=(const Throttle&) = delete;
  ~Throttle() { weights_.remove(group()); }

  Gang& gang() const { return *gang_; }
  bool can_fill() const { return !group().empty(); }

  // Claims the weight that goes with the mode. It is written by WeightTree::apply().
  void weigh_for(gang::Mode mode);
  // Does not wait for it to stop. True if a member is dumping core, and has been spared.
  bool freeze();
  void thaw_into(gang::Mode mode);
  // Claims its new weight. True if some of it is running that a freeze has spared so far and must
  // now stop.
  bool follow(const gang::Timetable::Gang& listed);

 private:
  const std::string& group() const { return gang_->team().record().cpu; }

  GangPtr gang_;
  WeightTree& weights_;
  WeightTree::Claim claim_;
};

}  // namespace psched::daemon
