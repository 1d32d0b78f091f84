// What is kept for somebody: BASIL's reservations, psched_fit's promises, and bookings of nodes.
// The batch system's news of its jobs comes here too, since it ends a promise.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/apps/audit.h"
#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/apps/suspensions.h"
#include "psched/daemon/rpc/authority.h"
#include "psched/daemon/storage/saved_state.h"

namespace psched::daemon {

class Reservations {
 public:
  struct Dependencies {
    Loop& loop;
    Storage& storage;
    Directory& directory;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    SavedState& saved;
    gang::Scheduler& scheduler;
    allocations::Allocations& allocations;
    AppTable& apps;
    Lifecycle& lifecycle;
    Suspensions& suspensions;
  };

  // Takes over those of an earlier daemon.
  explicit Reservations(Dependencies dependencies);

  void handle(const ClientPtr& client, const protocol::Reserve& request);
  void handle(const ClientPtr& client, const protocol::Confirm& request);
  void handle(const ClientPtr& client, const protocol::Release& request);
  void handle(const ClientPtr& client, const protocol::Switch& request);
  void handle(const ClientPtr& client, const protocol::JobChanged& news);
  void handle(const ClientPtr& client, const protocol::Book& request);

  // Drops those that have run out, and the released ones whose last application has ended.
  void drop_expired();
  std::optional<Time> next_expiry() const;

  std::uint64_t count_confirmed() const { return confirmed_; }

 private:
  void end_restored(const std::string& job);
  void reserve(const ClientPtr& client, const protocol::Reserve& request,
               const DirectoryEntry& user);
  void book(const ClientPtr& client, const protocol::Book& request, const DirectoryEntry& user);
  void book(const gang::Booking& booking);
  gang::Reservation& reservation(ResId id);
  std::vector<Application*> applications_in(ResId id);
  void record_suspension(const Client& client, const Application& app, bool on) const;
  void drop_promise(const std::string& job);
  Time on_steady_clock(WallTime time) const {
    return deps_.loop.now() + (time - deps_.loop.wall_now());
  }

  Dependencies deps_;
  std::uint64_t confirmed_ = 0;
};

}  // namespace psched::daemon
