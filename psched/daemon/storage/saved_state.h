// What administrators and batch systems have set. It is stored as a whole, but each part has one
// service that changes it.
#pragma once

#include <map>
#include <vector>

#include "psched/daemon/runtime/changes.h"
#include "psched/daemon/storage/storage.h"

namespace psched::daemon {

class SavedState {
 public:
  // Reservations are for sessions, so those of another boot are dropped.
  SavedState(Storage& storage, Changes& changes, const std::string& boot);

  const db::PersistentState& get() const { return state_; }
  std::vector<db::Override>& overrides() { return state_.overrides; }
  std::map<Nid, gang::NodeAttributes>& nodes() { return state_.nodes; }
  std::map<Nid, gang::Drain>& drains() { return state_.drains; }
  std::map<gang::GpuId, gang::Drain>& gpu_drains() { return state_.gpu_drains; }
  std::map<ResId, gang::Reservation>& reservations() { return state_.reservations; }
  std::map<ResId, gang::Booking>& bookings() { return state_.bookings; }

  void save() { storage_.save(state_, {}); }
  // Replies once it is stored and applied. A Done then says so if storing it failed.
  void save_and_reply(const ClientPtr& client, protocol::FromDaemon reply = protocol::Done{});

 private:
  Storage& storage_;
  Changes& changes_;
  db::PersistentState state_;
};

}  // namespace psched::daemon
