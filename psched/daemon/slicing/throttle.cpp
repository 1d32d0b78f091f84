#include "psched/daemon/slicing/throttle.h"

#include <utility>

#include "kernel_iface/clock.h"

namespace psched::daemon {

static_assert(gang::kUsualWeight == kernel::CpuControl::kDefaultWeight);

void Throttle::weigh_for(gang::Mode mode) {
  claim_.mode = mode;
  if (!group().empty()) weights_.set(group(), claim_);
}

bool Throttle::freeze() {
  gang_->set_mode(gang::Mode::frozen, kernel::now());
  return gang_->team().freezer().freeze_sparing_core_dumps();
}

void Throttle::thaw_into(gang::Mode mode) {
  if (gang_->mode() == gang::Mode::frozen) gang_->team().freezer().thaw();
  gang_->set_mode(mode, kernel::now());
}

bool Throttle::follow(const gang::Timetable::Gang& listed) {
  const WeightTree::Claim wanted{claim_.mode, static_cast<double>(listed.weight), listed.demand};
  if (std::exchange(claim_, wanted) != wanted) weigh_for(wanted.mode);
  // For turns only: a suspension stops everything.
  return gang_->team().freezer().spare_debugged(listed.crowded);
}

}  // namespace psched::daemon
