#include "psched/daemon/slicing/throttle.h"

#include <utility>

#include "kernel_iface/clock.h"

namespace psched::daemon {

static_assert(gang::kUsualWeight == kernel::CpuControl::kDefaultWeight);

bool Throttle::freeze() {
  gang_->set_mode(gang::Mode::frozen, kernel::now());
  // A thread has to run in order to stop.
  write_weight(weight_);
  return gang_->team().freezer().freeze_sparing_core_dumps();
}

void Throttle::fill() {
  write_weight(kIdle);
  thaw_into(gang::Mode::filling);
}

void Throttle::run() {
  write_weight(weight_);
  thaw_into(gang::Mode::running);
}

bool Throttle::follow(const gang::Timetable::Gang& listed) {
  weight_ = listed.weight;
  if (written_ && written_ != kIdle) write_weight(weight_);
  // For turns only: a suspension stops everything.
  return gang_->team().freezer().spare_debugged(listed.crowded);
}

void Throttle::write_weight(unsigned weight) {
  if (!cpu_ || std::exchange(written_, weight) == weight) return;
  weight == kIdle ? cpu_->make_idle() : cpu_->set_weight(weight);
}

void Throttle::thaw_into(gang::Mode mode) {
  if (gang_->mode() == gang::Mode::frozen) gang_->team().freezer().thaw();
  gang_->set_mode(mode, kernel::now());
}

}  // namespace psched::daemon
