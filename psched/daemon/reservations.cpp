#include "psched/daemon/reservations.h"

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/daemon/log.h"

namespace psched::daemon {
namespace {

using protocol::Cause;

Time on_steady_clock(WallTime time) { return kernel::now() + (time - kernel::wall_now()); }

std::string as_label(const std::string& text) {
  constexpr std::size_t kLongest = 255;
  return printable(text.substr(0, kLongest));
}

gang::Posting posting_for(const gang::Reservation& reservation, const Named& user) {
  return {.apid = reservation.apid,
          .request = reservation.request,
          .uid = reservation.uid,
          .user = reservation.user,
          .groups = user.groups,
          .batch = true,
          .posted = kernel::now()};
}

}  // namespace

Reservations::Reservations(Core& core, Lifecycle& lifecycle, Controls& controls)
    : core_(core), lifecycle_(lifecycle), controls_(controls) {
  store::Standing& standing = core_.standing;
  if (std::exchange(standing.boot, kernel::boot_id()) != standing.boot)
    standing.reservations.clear();
  const auto lost = [](ResId id, const Task& restore) {
    try {
      restore();
      return false;
    } catch (const std::exception& error) {
      log::warning("reservation {} no longer suits the machine, and is dropped: {}", id,
                   error.what());
      return true;
    }
  };
  std::erase_if(standing.reservations, [&](const auto& kept) {
    return lost(kept.first, [&] {
      // No client is waiting yet, so this lookup may block.
      const Named user = look_up_user(std::to_string(kept.second.uid));
      core_.scheduler.reserve(kept.first, posting_for(kept.second, user), kept.second.places);
    });
  });
  std::erase_if(standing.bookings, [&](const auto& kept) {
    return kept.second.end <= kernel::wall_now() || lost(kept.first, [&] { book(kept.second); });
  });
}

gang::Reservation& Reservations::reservation(ResId id) {
  const auto found = core_.standing.reservations.find(id);
  if (found == core_.standing.reservations.end()) {
    throw Rejection(Cause::unknown, "there is no reservation {}; apstat -r lists them", id);
  }
  return found->second;
}

std::vector<Application*> Reservations::claims_on(ResId id) {
  std::vector<Application*> claims;
  for (auto& [apid, app] : core_.applications) {
    if (app.phase < Phase::ended && app.entry.posting.reservation == id) claims.push_back(&app);
  }
  return claims;
}

void Reservations::handle(const ClientPtr& client, const protocol::Reserve& request) {
  core_.require_administrator(client->peer(), "make a reservation");
  const std::string name = request.user.empty() ? std::to_string(client->peer().uid) : request.user;
  core_.names.find_user(name, kNameNeeded, [this, client, request](const auto& user) {
    client->resume([&] { reserve(client, request, answered(user)); });
  });
}

void Reservations::reserve(const ClientPtr& client, const protocol::Reserve& request,
                           const Named& user) {
  gang::Reservation made{.apid = Apid(number(core_.archive.last_apid()) + 1),
                         .uid = user.id.value_or(kUnknownUser),
                         .user = user.name,
                         .account = as_label(request.account),
                         .job = as_label(request.job),
                         .request = request.request,
                         .made = kernel::wall_now()};
  made.id = ResId(number(made.apid));
  if (request.promise_for) {
    made.promised_until = made.made + *request.promise_for;
    drop_promise(made.job);
  }

  const gang::Posting posting = posting_for(made, user);
  const gang::FitResult verdict = core_.scheduler.assess(posting);
  if (verdict.fit != gang::Fit::now) {
    throw Rejection(verdict.fit == gang::Fit::later ? Cause::busy : Cause::refused, "{}",
                    verdict.reason);
  }
  made.places = core_.scheduler.reserve(made.id, posting);
  core_.archive.next_apid();
  core_.standing.reservations[made.id] = made;
  core_.reply_when_stored(client, protocol::Reserved{made.id, gang::nodes_of(made.places)});
}

void Reservations::handle(const ClientPtr& client, const protocol::Confirm& request) {
  core_.require_administrator(client->peer(), "confirm a reservation");
  gang::Reservation& confirmed = reservation(request.id);
  if (confirmed.session.value_or(request.session) != request.session) {
    throw Error("reservation {} is confirmed already, for session {}", request.id,
                *confirmed.session);
  }
  if (!std::exchange(confirmed.session, request.session)) ++core_.counters.confirmed;
  if (confirmed.job.empty()) confirmed.job = as_label(request.job);
  core_.reply_when_stored(client);
}

void Reservations::handle(const ClientPtr& client, const protocol::Release& request) {
  core_.require_administrator(client->peer(), "release a reservation");
  std::vector<Application*> claims;
  if (core_.standing.bookings.erase(request.id) > 0) {
    core_.scheduler.release(request.id);
  } else {
    reservation(request.id).released = true;
    claims = claims_on(request.id);
    for (Application* app : claims) {
      lifecycle_.terminate(*app, fmt::format("its reservation, {}, was released", request.id));
    }
    sweep();
  }
  core_.reply_when_stored(client, protocol::Released{static_cast<unsigned>(claims.size())});
}

void Reservations::handle(const ClientPtr& client, const protocol::Switch& request) {
  core_.require_administrator(client->peer(), "switch a reservation");
  reservation(request.id).switched_out = request.out;
  for (Application* app : claims_on(request.id)) hold_for_batch(*app, request.out);
  core_.reply_when_stored(client);
}

void Reservations::handle(const ClientPtr& client, const protocol::JobChanged& news) {
  core_.require_administrator(client->peer(), "speak for a batch job");
  if (news.job.empty()) throw Error("a job's id cannot be empty");
  core_.jobs.read_table();
  using protocol::JobNews;
  if (news.news == JobNews::published || news.news == JobNews::withdrawn)
    drop_promise(as_label(news.job));
  if (news.news != JobNews::published) {
    const bool parked = news.news == JobNews::suspended;
    core_.suspended_jobs.erase(news.job);
    if (parked) core_.suspended_jobs.insert(news.job);
    for (auto& [apid, app] : core_.applications) {
      if (app.entry.terms.job == news.job) hold_for_batch(app, parked);
    }
  }
  core_.reply_when_settled(client);
}

void Reservations::hold_for_batch(Application& app, bool on) {
  Holds holds = app.entry.holds;
  if (app.alive() && std::exchange(holds.batch, on) != on) controls_.set_holds(app, holds);
}

void Reservations::drop_promise(const std::string& job) {
  for (auto& [id, kept] : core_.standing.reservations) {
    if (kept.promised_until && kept.job == job) kept.released = true;
  }
  sweep();
}

void Reservations::handle(const ClientPtr& client, const protocol::Book& request) {
  core_.require_administrator(client->peer(), "reserve nodes");
  if (request.end <= std::max(request.start, kernel::wall_now())) {
    throw Error("the reservation would be over before it began; give a later start or a length");
  }
  core_.names.find_user(request.user, kNameNeeded, [this, client, request](const auto& user) {
    client->resume([&] { book(client, request, answered(user)); });
  });
}

void Reservations::book(const ClientPtr& client, const protocol::Book& request, const Named& user) {
  if (!user.id) {
    throw Error("there is no user '{}'; give one that exists, or a number", excerpt(request.user));
  }
  gang::Booking booking{.id = ResId(number(core_.archive.last_apid()) + 1),
                        .uid = *user.id,
                        .user = user.name,
                        .nodes = request.nodes,
                        .start = request.start,
                        .end = request.end};
  book(booking);
  core_.archive.next_apid();
  core_.standing.bookings[booking.id] = booking;
  core_.reply_when_stored(client, protocol::Reserved{booking.id, booking.nodes});
}

void Reservations::book(const gang::Booking& booking) {
  core_.scheduler.book(booking.id, booking.uid, booking.nodes, on_steady_clock(booking.start),
                       on_steady_clock(booking.end));
}

void Reservations::sweep() {
  const WallTime now = kernel::wall_now();
  const auto drop = [this](ResId id) {
    core_.scheduler.release(id);
    return true;
  };
  const std::size_t dropped =
      std::erase_if(core_.standing.reservations,
                    [&](const auto& kept) {
                      const auto& [id, reservation] = kept;
                      const bool lapsed =
                          reservation.promised_until.value_or(WallTime::max()) <= now;
                      return (lapsed || reservation.released) && claims_on(id).empty() && drop(id);
                    }) +
      std::erase_if(core_.standing.bookings,
                    [&](const auto& kept) { return kept.second.end <= now && drop(kept.first); });
  if (dropped == 0) return;
  core_.archive.save(core_.standing);
  core_.changed();
}

std::optional<Time> Reservations::next_expiry() const {
  WallTime first = WallTime::max();
  for (const auto& [id, kept] : core_.standing.reservations) {
    first = std::min(first, kept.promised_until.value_or(first));
  }
  for (const auto& [id, kept] : core_.standing.bookings) first = std::min(first, kept.end);
  return first == WallTime::max() ? std::nullopt : std::optional(on_steady_clock(first));
}

}  // namespace psched::daemon
