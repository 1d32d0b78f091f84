#include "psched/daemon/handlers/reservations.h"

#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

using protocol::Cause;

std::string as_label(const std::string& text) {
  constexpr std::size_t kLongest = 255;
  return printable(text.substr(0, kLongest));
}

gang::Posting posting_for(const gang::Reservation& reservation, const DirectoryEntry& user,
                          Time now) {
  return {.apid = reservation.apid,
          .request = reservation.request,
          .uid = reservation.uid,
          .user = reservation.user,
          .groups = user.groups,
          .batch = true,
          .posted = now};
}

}  // namespace

Reservations::Reservations(Dependencies dependencies) : deps_(dependencies) {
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
  std::erase_if(deps_.saved.reservations(), [&](const auto& kept) {
    return lost(kept.first, [&] {
      // No client is waiting yet, so this lookup may block.
      const DirectoryEntry user = deps_.directory.user_now(std::to_string(kept.second.uid));
      deps_.scheduler.reserve(kept.first, posting_for(kept.second, user, deps_.loop.now()),
                              kept.second.places);
    });
  });
  std::erase_if(deps_.saved.bookings(), [&](const auto& kept) {
    return kept.second.end <= deps_.loop.wall_now() || lost(kept.first, [&] { book(kept.second); });
  });
}

gang::Reservation& Reservations::reservation(ResId id) {
  const auto found = deps_.saved.reservations().find(id);
  if (found == deps_.saved.reservations().end()) {
    throw Rejection(Cause::unknown, "there is no reservation {}; apstat -r lists them", id);
  }
  return found->second;
}

std::vector<Application*> Reservations::applications_in(ResId id) {
  std::vector<Application*> members;
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (may_have_processes(app.state()) && app.record.posting.reservation == id)
      members.push_back(deps_.apps.find(apid));
  }
  return members;
}

void Reservations::handle(const ClientPtr& client, const protocol::Reserve& request) {
  deps_.authority.require_administrator(client->peer(), "make a reservation");
  const std::string name = request.user.empty() ? std::to_string(client->peer().uid) : request.user;
  deps_.directory.find_user(name, kNameNeeded, [this, client, request](const auto& user) {
    client->serve([&] { reserve(client, request, answered(user)); });
  });
}

void Reservations::reserve(const ClientPtr& client, const protocol::Reserve& request,
                           const DirectoryEntry& user) {
  gang::Reservation made{.apid = deps_.storage.next_apid(),
                         .uid = user.id.value_or(kUnknownUser),
                         .user = user.name,
                         .account = as_label(request.account),
                         .job = as_label(request.job),
                         .request = request.request,
                         .made = deps_.loop.wall_now()};
  made.id = ResId(number(made.apid));
  if (request.promise_for) {
    made.promised_until = made.made + *request.promise_for;
    drop_promise(made.job);
  }

  const gang::Posting posting = posting_for(made, user, deps_.loop.now());
  const gang::FitResult result = deps_.scheduler.assess(posting);
  if (result.fit != gang::Fit::now) {
    throw Rejection(result.fit == gang::Fit::later ? Cause::busy : Cause::refused, "{}",
                    result.reason);
  }
  try {
    made.places = deps_.scheduler.reserve(made.id, posting);
  } catch (const Error& error) {
    // An application could start, but only by going ahead of others or preempting them.
    throw Rejection(Cause::busy, "{}", error.what());
  }
  deps_.storage.count_used(made.apid);
  deps_.saved.reservations()[made.id] = made;
  deps_.saved.save_and_reply(client, protocol::Reserved{made.id, gang::nodes_of(made.places)});
}

void Reservations::handle(const ClientPtr& client, const protocol::Confirm& request) {
  deps_.authority.require_administrator(client->peer(), "confirm a reservation");
  gang::Reservation& confirmed = reservation(request.id);
  if (confirmed.session.value_or(request.session) != request.session) {
    throw Error("reservation {} is confirmed already, for session {}", request.id,
                *confirmed.session);
  }
  if (!std::exchange(confirmed.session, request.session)) ++confirmed_;
  if (confirmed.job.empty()) confirmed.job = as_label(request.job);
  deps_.saved.save_and_reply(client);
}

void Reservations::handle(const ClientPtr& client, const protocol::Release& request) {
  deps_.authority.require_administrator(client->peer(), "release a reservation");
  std::vector<Application*> members;
  if (deps_.saved.bookings().erase(request.id) > 0) {
    deps_.scheduler.release(request.id);
    deps_.audit.record(*client, fmt::format("released reservation {}", request.id), request.reason);
  } else {
    reservation(request.id).released = true;
    members = applications_in(request.id);
    for (Application* app : members) {
      deps_.audit.record(
          *client, *app,
          fmt::format("released reservation {} under application {}", request.id, app->apid()),
          request.reason, Audit::Weight::ends_it);
      deps_.lifecycle.fail(app->apid(),
                           fmt::format("its reservation, {}, was released", request.id));
    }
    drop_expired();
  }
  deps_.saved.save_and_reply(client, protocol::Released{static_cast<unsigned>(members.size())});
}

void Reservations::handle(const ClientPtr& client, const protocol::Switch& request) {
  deps_.authority.require_administrator(client->peer(), "switch a reservation");
  reservation(request.id).switched_out = request.out;
  for (Application* app : applications_in(request.id)) {
    record_suspension(*client, *app, request.out);
    deps_.suspensions.set_by_batch_system(*app, request.out);
  }
  deps_.saved.save_and_reply(client);
}

// They have no aprun for the batch system to kill.
void Reservations::end_restored(const std::string& job) {
  std::vector<Apid> restored;
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (app.record.constraints.job == job && app.record.task && !app.record.is_stored())
      restored.push_back(apid);
  }
  for (const Apid apid : restored)
    deps_.lifecycle.feed(apid, Event::told_to_end, {.reason = "its batch job has ended"});
}

void Reservations::handle(const ClientPtr& client, const protocol::JobChanged& news) {
  deps_.authority.require_administrator(client->peer(), "speak for a batch job");
  if (news.job.empty()) throw Error("a job's id cannot be empty");
  deps_.allocations.read_table();
  using protocol::JobNews;
  if (news.news == JobNews::published || news.news == JobNews::withdrawn)
    drop_promise(as_label(news.job));
  if (news.news == JobNews::withdrawn) end_restored(news.job);
  if (news.news != JobNews::published) {
    const bool suspends = news.news == JobNews::suspended;
    for (const auto& [apid, app] : deps_.apps.all()) {
      if (app.record.constraints.job == news.job) record_suspension(*client, app, suspends);
    }
    deps_.suspensions.set_job(news.job, suspends);
  }
  deps_.changes.reply_when_applied(client);
}

void Reservations::record_suspension(const Client& client, const Application& app, bool on) const {
  if (!app.alive() || app.record.suspension.batch == on) return;
  deps_.audit.record(client, app,
                     fmt::format("{} application {}", on ? "suspended" : "resumed", app.apid()),
                     "for its batch system");
}

void Reservations::drop_promise(const std::string& job) {
  for (auto& [id, kept] : deps_.saved.reservations()) {
    if (kept.promised_until && kept.job == job) kept.released = true;
  }
  drop_expired();
}

void Reservations::handle(const ClientPtr& client, const protocol::Book& request) {
  deps_.authority.require_administrator(client->peer(), "reserve nodes");
  if (request.end <= std::max(request.start, deps_.loop.wall_now())) {
    throw Error("the reservation would be over before it began; give a later start or a length");
  }
  deps_.directory.find_user(request.user, kNameNeeded, [this, client, request](const auto& user) {
    client->serve([&] { book(client, request, answered(user)); });
  });
}

void Reservations::book(const ClientPtr& client, const protocol::Book& request,
                        const DirectoryEntry& user) {
  if (!user.id) {
    throw Error("there is no user '{}'; give one that exists, or a number", excerpt(request.user));
  }
  gang::Booking booking{.id = ResId(number(deps_.storage.next_apid())),
                        .uid = *user.id,
                        .user = user.name,
                        .nodes = request.nodes,
                        .start = request.start,
                        .end = request.end};
  book(booking);
  deps_.storage.count_used(Apid(number(booking.id)));
  deps_.saved.bookings()[booking.id] = booking;
  deps_.audit.record(*client,
                     fmt::format("made reservation {}, of nodes {} for {}", booking.id,
                                 format_ids(booking.nodes), booking.user),
                     request.reason);
  deps_.saved.save_and_reply(client, protocol::Reserved{booking.id, booking.nodes});
}

void Reservations::book(const gang::Booking& booking) {
  deps_.scheduler.book(booking.id, booking.uid, booking.nodes, on_steady_clock(booking.start),
                       on_steady_clock(booking.end));
}

void Reservations::drop_expired() {
  const WallTime now = deps_.loop.wall_now();
  const auto drop = [this](ResId id) {
    deps_.scheduler.release(id);
    return true;
  };
  const std::size_t dropped =
      std::erase_if(
          deps_.saved.reservations(),
          [&](const auto& kept) {
            const auto& [id, reservation] = kept;
            const bool lapsed = reservation.promised_until.value_or(WallTime::max()) <= now;
            return (lapsed || reservation.released) && applications_in(id).empty() && drop(id);
          }) +
      std::erase_if(deps_.saved.bookings(),
                    [&](const auto& kept) { return kept.second.end <= now && drop(kept.first); });
  if (dropped == 0) return;
  deps_.saved.save();
  deps_.changes.note();
}

std::optional<Time> Reservations::next_expiry() const {
  WallTime first = WallTime::max();
  for (const auto& [id, kept] : deps_.saved.reservations()) {
    first = std::min(first, kept.promised_until.value_or(first));
  }
  for (const auto& [id, kept] : deps_.saved.bookings()) first = std::min(first, kept.end);
  return first == WallTime::max() ? std::nullopt : std::optional(on_steady_clock(first));
}

}  // namespace psched::daemon
