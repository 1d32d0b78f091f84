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
  if (!has_guests()) resident_cpus_ = cpus();
  add(app);
  return true;
}

bool Party::has_room_for(const Application& app) const {
  if (!claims_.admits(app.cpus, rules_.lets_share(app))) return false;
  const std::optional<Bytes>& limit = rules_.memory_limit;
  return !limit || gangs_.empty() || memory_ + total_of(app.charge) <= *limit;
}

void Party::add(const Application& app) {
  if (rules_.memory_limit) memory_ += total_of(app.charge);
  claims_.add(app.cpus, rules_.lets_share(app));
  gangs_.push_back(&app);
}

}  // namespace psched::gang
