#include "psched/daemon/controls.h"

#include <csignal>

#include "psched/daemon/log.h"

namespace psched::daemon {
namespace {

constexpr auto kReprieve = std::chrono::seconds(2);
// Enough for Ctrl-C to end an application that waits beneath a prime one. They are never renewed.
constexpr unsigned kSlicesWhileDisplaced = 3;

bool asks_to_end(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
         signal == SIGABRT;
}

// Whether it would end a process that has set no handlers.
bool fatal_by_default(int signal) {
  return signal != SIGCHLD && signal != SIGCONT && signal != SIGURG && signal != SIGWINCH &&
         signal != SIGTSTP && signal != SIGTTIN && signal != SIGTTOU && signal != SIGSTOP;
}

}  // namespace

void Controls::handle(const ClientPtr& client, const protocol::Signal& request) {
  Application& app = core_.owned(client->peer(), request.apid);
  const int signal = request.signal;
  if (signal < 0 || signal >= NSIG)
    throw Error("there is no signal {}; kill -l lists them", signal);
  if (signal == 0) return client->reply(protocol::Done{});

  if (!app.start_sent && fatal_by_default(signal)) {
    app.tell(protocol::Cancelled{signal});
    lifecycle_.end(app);
  } else if (signal == SIGKILL) {
    lifecycle_.end(app);
  } else if (app.start_sent) {
    lifecycle_.deliver(app, signal);
    let_it_hear(app, signal, client->peer());
  }
  // At once, as kill(2) does: waiting for a snapshot each time, emptying a long list took minutes.
  client->reply(protocol::Done{});
}

void Controls::handle(const ClientPtr& client, const protocol::Wake& news) {
  Application& app = lifecycle_.spoken_for(*client);
  if (!app.alive()) return;
  let_it_hear(app, news.signal, client->peer());
}

// Signals wait until a suspended application is resumed, but one that asks it to end gets it a
// short run. Its owner cannot undo another's suspension that way: they get one run in all.
void Controls::let_it_hear(Application& app, int signal, const Peer& sender) {
  if (app.phase != Phase::launched) return;
  const Holds& holds = app.entry.holds;
  const bool from_administrator = core_.is_administrator(sender);
  if (holds.any()) {
    if (!asks_to_end(signal)) return;
    const bool imposed = holds.administrator || holds.batch;
    if (imposed && !from_administrator && std::exchange(app.reprieved, true)) return;
    app.reprieve.after(kReprieve, [this, &app] { follow_holds(app); });
    follow_holds(app);
  }
  if (core_.scheduler.displaced(app.apid())) {
    const bool from_owner = sender.uid == app.uid();
    if (!fatal_by_default(signal)) return;
    if (!from_owner || app.slices_while_displaced++ < kSlicesWhileDisplaced) {
      lifecycle_.force_slice(app);
    }
  } else if (from_administrator || lifecycle_.take_from_ration(app.uid())) {
    lifecycle_.force_slice(app);
  }
}

void Controls::handle(const ClientPtr& client, const protocol::Suspend& request) {
  Application& app = core_.owned(client->peer(), request.apid);
  Holds holds = app.entry.holds;
  if (request.by_terminal) {
    holds.terminal = request.on;
  } else if (core_.is_administrator(client->peer())) {
    holds.administrator = request.on;
    holds.owner = holds.owner && request.on;
  } else {
    if (!request.on && (holds.administrator || holds.batch)) {
      throw Rejection(protocol::Cause::denied,
                      "permission denied: application {} was suspended by {}, and only they can "
                      "resume it",
                      app.apid(), holds.batch ? "its batch system" : "an administrator");
    }
    holds.owner = request.on;
  }
  if (request.on) scheduled(app.apid());
  set_holds(app, holds);
  const bool surprising = !request.on && !request.by_terminal && holds.any();
  core_.reply_when_settled(
      client, protocol::Done{surprising ? fmt::format("application {} is still {}", app.apid(),
                                                      describe(holds))
                                        : ""});
}

void Controls::set_holds(Application& app, Holds holds) {
  const Holds before = std::exchange(app.entry.holds, holds);
  if (!holds.administrator && !holds.batch) app.reprieved = false;
  core_.save(app);
  if (before.any() == holds.any()) return;
  app.reprieve.cancel();
  follow_holds(app);
  if (!holds.any()) lifecycle_.hurry_on_request(app);
  if (!holds.any() && app.phase == Phase::adrift) app.gang->team().freezer().thaw();
  core_.announce(app, holds.any() ? protocol::Change::suspended : protocol::Change::resumed);
}

void Controls::follow_holds(Application& app) {
  if (!app.scheduled()) return;
  core_.scheduler.suspend(app.apid(), app.entry.holds.any() && !app.reprieve.pending());
  core_.changed();
}

Application& Controls::scheduled(Apid apid) {
  Application& app = core_.living(apid);
  if (!app.scheduled()) {
    throw Error("application {} runs on CPUs outside /Machine/Cpus, and can only be signalled",
                apid);
  }
  return app;
}

void Controls::handle(const ClientPtr& client, const protocol::Prime& request) {
  core_.require_administrator(client->peer(), "make an application prime");
  Application& app = scheduled(request.apid);
  core_.scheduler.prime(app.apid(), request.on);
  app.entry.prime = request.on;
  core_.save(app);
  log::info("application {} is {} prime", app.apid(), request.on ? "now" : "no longer");
  core_.reply_when_settled(client);
}

void Controls::handle(const ClientPtr& client, const protocol::Prioritize& request) {
  Application& app = scheduled(core_.owned(client->peer(), request.apid).apid());
  int& priority = app.entry.posting.request.priority;
  if (request.priority > priority) core_.require_administrator(client->peer(), "raise a priority");
  core_.scheduler.prioritize(app.apid(), request.priority);
  priority = request.priority;
  core_.save(app);
  core_.reply_when_settled(client);
}

}  // namespace psched::daemon
