#include "psched/daemon/handlers/controls.h"

#include <csignal>
#include <cstring>

#include "config/signal_names.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// Whether it would end a process that has set no handlers.
bool fatal_by_default(int signal) {
  return signal != SIGCHLD && signal != SIGCONT && signal != SIGURG && signal != SIGWINCH &&
         signal != SIGTSTP && signal != SIGTTIN && signal != SIGTTOU && signal != SIGSTOP;
}

Event event_for(int signal) {
  if (signal == SIGKILL) return Event::kill_signal;
  return fatal_by_default(signal) ? Event::fatal_signal : Event::harmless_signal;
}

void require_scheduled(const Application& app) {
  if (is_scheduled(app.state())) return;
  if (app.record.is_stored()) throw Error("application {} is checkpointed; restart it", app.apid());
  throw Error("application {} runs on CPUs outside /Machine/Cpus, and can only be signalled",
              app.apid());
}

}  // namespace

bool asks_to_end(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
         signal == SIGABRT;
}

std::string checked_signal_name(int signal) {
  if (signal < 0 || signal >= NSIG)
    throw Error("there is no signal {}; kill -l lists them", signal);
  return signal_name(signal);
}

Application& Controls::owned(const Client& client, Apid apid) const {
  Application& app = deps_.apps.living(apid);
  deps_.authority.require_owner(client.peer(), app.record.posting);
  return app;
}

void Controls::handle(const ClientPtr& client, const protocol::Signal& request) {
  signal(*client, request);
  // At once, as kill(2) does: waiting for a snapshot each time would make a long list slow to
  // empty.
  client->reply(protocol::Done{});
}

void Controls::signal(const Client& client, const protocol::Signal& request) {
  Application& app = owned(client, request.apid);
  const int signal = request.signal;
  if (signal == 0) return;
  if (app.record.is_stored() && signal != SIGKILL && !asks_to_end(signal)) {
    throw Error("application {} is checkpointed, and cannot handle {}; SIGTERM would discard it",
                app.apid(), checked_signal_name(signal));
  }
  record_signal(client, app, request);
  deps_.lifecycle.feed(app.apid(), event_for(signal), {.signal = signal});
  if (has_started(app.state())) give_time_to_handle(app, signal, client.peer());
}

bool Controls::signal_part(const Client& client, Apid apid, const protocol::SteerJob& request) {
  Application& app = owned(client, apid);
  const AppRecord& record = app.record;
  if (record.pids.empty()) return false;
  const bool to_script = request.recipients == protocol::Recipients::script;
  std::vector<kernel::ProcessId> targets;
  if (!to_script) {
    for (const RunningStep& step : record.steps) {
      if (step.number && (!request.step || step.number == request.step))
        targets.push_back(step.aprun);
    }
  } else if (const auto script =
                 deps_.kernel.child_of(record.team.roots.at(0), record.pids[0], app.uid())) {
    targets.push_back(*script);
  }
  if (targets.empty()) return false;
  deps_.audit.record(
      client, app,
      fmt::format("sent {} to the {} of application {}", checked_signal_name(request.signal),
                  name_of(request.recipients), apid),
      request.reason);
  for (const kernel::ProcessId target : targets) {
    if (const auto process = deps_.kernel.watch(target, [] {}))
      to_script ? process->signal(request.signal) : process->relay(request.signal);
  }
  give_time_to_handle(app, request.signal, client.peer());
  return true;
}

void Controls::record_signal(const Client& client, Application& app,
                             const protocol::Signal& request) const {
  const std::string sent = "sent " + checked_signal_name(request.signal);
  const bool fatal = fatal_by_default(request.signal);
  deps_.audit.record(client, app, fmt::format("{} to application {}", sent, app.apid()),
                     request.reason, fatal ? Audit::Weight::ends_it : Audit::Weight::ordinary);
  if (!fatal || client.peer().uid == app.uid()) return;
  app.record.signalled = Audit::sentence(client, sent, request.reason);
  deps_.apps.save(app);
}

void Controls::handle(const ClientPtr& client, const protocol::Wake& news) {
  give_time_to_handle(deps_.apps.posted_by(*client), news.signal, client->peer());
}

// Signals wait until a suspended application is resumed, except those that ask it to end.
void Controls::give_time_to_handle(Application& app, int signal, const Peer& sender) {
  if (!is_sliced(app.state())) return;
  if (app.record.suspension.checkpoint) {
    app.signalled_in_dump |= fatal_by_default(signal);
    return;
  }
  const bool is_administrator = deps_.authority.is_administrator(sender);
  if (app.suspended() &&
      !(asks_to_end(signal) && deps_.suspensions.grant_signal_grace(app, is_administrator))) {
    return;
  }
  deps_.slices.request_for_signal(app, fatal_by_default(signal), sender.uid, is_administrator);
}

void Controls::handle(const ClientPtr& client, const protocol::Suspend& request) {
  Application& app = owned(*client, request.apid);
  if (app.joining) {
    return deps_.lifecycle.after_joining(
        app, [=, this] { client->serve([&] { handle(client, request); }); });
  }
  Suspension suspension = app.record.suspension;
  if (request.by_terminal) {
    suspension.terminal = request.on;
  } else if (deps_.authority.is_administrator(client->peer())) {
    suspension.administrator = request.on;
    suspension.owner = suspension.owner && request.on;
  } else if (!request.on && suspension.imposed()) {
    throw Rejection(protocol::Cause::denied,
                    "permission denied: application {} was suspended by {}, and only they can "
                    "resume it",
                    app.apid(), suspension.batch ? "its batch system" : "an administrator");
  } else {
    suspension.owner = request.on;
  }
  if (request.on) require_scheduled(app);
  deps_.audit.record(
      *client, app,
      fmt::format("{} application {}", request.on ? "suspended" : "resumed", app.apid()),
      request.reason);
  deps_.suspensions.set(app, suspension);

  protocol::Done done;
  if (!request.on && !request.by_terminal && suspension.any()) {
    done.text = fmt::format("application {} is still {}", app.apid(), describe(suspension));
  }
  deps_.changes.reply_when_applied(client, done);
}

void Controls::handle(const ClientPtr& client, const protocol::Prime& request) {
  deps_.authority.require_administrator(client->peer(), "make an application prime");
  Application& app = deps_.apps.living(request.apid);
  require_scheduled(app);
  deps_.scheduler.prime(app.apid(), request.on);
  app.record.prime = request.on;
  deps_.apps.save(app);
  log::info("application {} is {} prime", app.apid(), request.on ? "now" : "no longer");
  deps_.audit.record(
      *client, app,
      fmt::format("made application {} {}", app.apid(), request.on ? "prime" : "no longer prime"),
      request.reason, Audit::Weight::affects_others);
  deps_.changes.reply_when_applied(client);
}

void Controls::handle(const ClientPtr& client, const protocol::Prioritize& request) {
  Application& app = owned(*client, request.apid);
  require_scheduled(app);
  int& priority = app.record.posting.request.priority;
  if (request.priority > priority)
    deps_.authority.require_administrator(client->peer(), "raise a priority");
  deps_.scheduler.prioritize(app.apid(), request.priority);
  deps_.audit.record(
      *client, app, fmt::format("gave application {} priority {}", app.apid(), request.priority),
      request.reason,
      request.priority > priority ? Audit::Weight::affects_others : Audit::Weight::ordinary);
  priority = request.priority;
  deps_.apps.save(app);
  deps_.changes.reply_when_applied(client);
}

}  // namespace psched::daemon
