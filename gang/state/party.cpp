#include "gang/state/party.h"

#include "gang/state/memory_ledger.h"

namespace psched::gang {

bool Party::add_resident(const Application& app) {
  if (has_guests() || !has_room_for(app)) return false;
  add(app);
  ++residents_;
  return true;
}

bool Party::add_guest(const Application& app) {
  if (!has_room_for(app)) return false;
  if (!has_guests()) resident_cpus_ = cpus_;
  add(app);
  return true;
}

bool Party::has_room_for(const Application& app) const {
  if (cpus_.intersects(app.cpus)) return false;
  return !memory_limit_ || gangs_.empty() || memory_ + total_of(app.charge) <= *memory_limit_;
}

void Party::add(const Application& app) {
  if (memory_limit_) memory_ += total_of(app.charge);
  cpus_ |= app.cpus;
  gangs_.push_back(&app);
}

}  // namespace psched::gang
