// What is kept for somebody: BASIL's reservations, psched_fit's promises, and bookings of nodes.
#pragma once

#include "psched/daemon/controls.h"

namespace psched::daemon {

class Reservations {
 public:
  // Takes over those of an earlier daemon.
  Reservations(Core& core, Lifecycle& lifecycle, Controls& controls);

  void handle(const ClientPtr& client, const protocol::Reserve& request);
  void handle(const ClientPtr& client, const protocol::Confirm& request);
  void handle(const ClientPtr& client, const protocol::Release& request);
  void handle(const ClientPtr& client, const protocol::Switch& request);
  void handle(const ClientPtr& client, const protocol::JobChanged& news);
  void handle(const ClientPtr& client, const protocol::Book& request);

  // Drops those that have run out, and the released ones whose last application has ended.
  void sweep();
  std::optional<Time> next_expiry() const;

 private:
  void reserve(const ClientPtr& client, const protocol::Reserve& request, const Named& user);
  void book(const ClientPtr& client, const protocol::Book& request, const Named& user);
  void book(const gang::Booking& booking);
  gang::Reservation& reservation(ResId id);
  std::vector<Application*> claims_on(ResId id);
  void drop_promise(const std::string& job);
  void hold_for_batch(Application& app, bool on);

  Core& core_;
  Lifecycle& lifecycle_;
  Controls& controls_;
};

}  // namespace psched::daemon
