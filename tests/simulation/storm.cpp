#include "storm.h"

namespace psched::daemon::simulation {

using protocol::JobOrder;

Storm::Storm(Host& host, Users& users)
    : host_(host), users_(users), dice_(host.dice), calm_changes_(dice_.one_of({3, 8, 30})) {
  const unsigned rarity = dice_.one_of({2, 4, 8});
  for (const auto& kind : {orders(), accidents()}) {
    for (const Trouble& trouble : kind) {
      if (dice_.one_in(rarity)) troubles_.push_back(trouble);
    }
  }
  for (const Task& outage : outages()) {
    if (dice_.one_in(rarity + 1)) outages_.push_back(outage);
  }
  // The narrowest windows open when an application changes its state.
  host.on_change = [this](Apid apid) {
    note_excuses(apid);
    if (over_ || !dice_.one_in(calm_changes_)) return;
    host_.agenda.after(dice_.up_to(5ms), [this, apid] { strike(apid); });
  };
  go_on();
}

void Storm::go_on() {
  if (over_) return;
  host_.agenda.after(dice_.up_to(1s), [this] { go_on(); });
  if (dice_.one_in(3) && users_.apruns.size() < 16) {
    dice_.one_in(3) ? users_.submit() : users_.launch();
  } else if (!host_.applications().empty()) {
    strike(dice_.pick(host_.applications()).first);
  }
}

void Storm::strike(Apid apid) {
  const auto found = host_.applications().find(apid);
  if (over_ || found == host_.applications().end()) return;
  if (!outages_.empty() && dice_.one_in(5)) return dice_.pick(outages_)();
  if (!troubles_.empty()) dice_.pick(troubles_)(found->second);
}

void Storm::end() {
  over_ = true;
  host_.daemon.crash_at_point(0);
  for (const Task& repair : repairs_) repair();
}

// What people ask of the daemon.
std::vector<Storm::Trouble> Storm::orders() {
  const auto ask = [this](const auto& request) { users_.command(0, request); };
  const auto steer = [=](const Application& app, JobOrder order) {
    if (app.record.task) ask(protocol::SteerJob{{app.record.task->job}, order});
  };
  const Trouble migrate = [=, this](const auto& app) {
    ask(protocol::Migrate{app.apid(), any_node()});
  };
  return {migrate,
          migrate,
          [=, this](const auto& /*app*/) {
            using enum gang::NodeState;
            ask(protocol::SetNodes{any_node(), dice_.one_of({up, admindown})});
          },
          [this](const auto& app) {
            const UserId sender = dice_.one_in(2) ? app.uid() : 0;
            users_.command(sender, protocol::Suspend{app.apid(), !app.suspended()});
          },
          [=, this](const auto& app) {
            ask(protocol::Resize{app.apid(), dice_.below(app.request().pes() + 1)});
          },
          [=](const auto& app) { ask(protocol::Checkpoint{app.apid()}); },
          [=](const auto& app) {
            app.record.is_stored() ? ask(protocol::Restart{app.apid()})
                                   : ask(protocol::Checkpoint{.apid = app.apid(), .stop = true});
          },
          [=, this](const auto& /*app*/) {
            dice_.one_in(2) ? ask(protocol::Checkpoint{}) : ask(protocol::Restart{});
          },
          [=](const auto& app) {
            ask(protocol::Prime{app.apid(), !app.record.prime});
          },
          [=, this](const auto& app) {
            ask(protocol::Prioritize{app.apid(), dice_.one_of({-1, 0, 1})});
          },
          [=](const auto& app) {
            ask(protocol::Signal{app.apid(), SIGWINCH});
          },
          [=, this](const auto& app) {
            excuse(app);
            ask(protocol::Signal{app.apid(), dice_.one_of({SIGTERM, SIGKILL, SIGUSR1})});
          },
          [=, this](const auto& app) {
            steer(app, dice_.one_of({JobOrder::hold, JobOrder::release}));
          },
          [=, this](const auto& app) {
            if (!app.record.task) return;
            excuse(app);
            host_.referee.note_requeue(app.record.task->job);
            steer(app, dice_.one_of({JobOrder::cancel, JobOrder::requeue}));
          },
          [=](const auto& app) {
            if (app.record.task) ask(protocol::AwaitJob{{app.record.task->job}});
          }};
}

// What befalls processes and connections.
std::vector<Storm::Trouble> Storm::accidents() {
  const auto kill = [this](const Application& app, kernel::ProcessId process) {
    host_.agenda.trace("process {} of {} is killed", process.pid, app.apid());
    excuse(app);
    host_.kernel.end(process.pid);
  };
  return {[=](const auto& app) {
            if (app.record.aprun) kill(app, *app.record.aprun);
          },
          [=](const auto& app) {
            if (!app.record.team.roots.empty()) kill(app, app.record.team.roots.front());
          },
          [this](const auto& app) {
            if (!app.record.task) excuse(app);
            with_aprun(app, &Aprun::interrupt);
          },
          [this](const auto& app) {
            with_aprun(app, app.record.suspension.terminal ? &Aprun::resume : &Aprun::stop);
          },
          [this](const auto& /*app*/) {
            if (host_.connections.empty()) return;
            host_.daemon.post([this, connection = dice_.pick(host_.connections)] {
              host_.agenda.trace("process {} is cut off", connection->peer().pid);
              connection->close();
            });
          }};
}

// What befalls the machine.
std::vector<Task> Storm::outages() {
  const auto break_kernel = [this](const char* call) {
    for_a_while(call, [this, call](bool on) {
      on ? void(host_.kernel.failing.insert(call)) : void(host_.kernel.failing.erase(call));
    });
  };
  return {[this] { host_.crash_daemon(); },
          [this] { host_.stop_daemon(); },
          [this] { host_.daemon.crash_at_point(dice_.between(1, 8)); },
          [this] {
            host_.referee.excuse_all();
            host_.reboot();
          },
          [this] {
            host_.job_store.read_only = dice_.one_in(2);
            for_a_while("the disk", [this](bool on) {
              host_.job_store.problem = on ? "the disk is full" : "";
              host_.storage.database_is_full = host_.criu.full = on;
            });
          },
          [this] {
            journal_was_full_ = true;
            for (const auto& [apid, app] : host_.applications()) note_excuses(apid);
            for_a_while("the journal", [this](bool on) { host_.storage.full = on; });
          },
          [this] { for_a_while("CRIU", [this](bool on) { host_.criu.flaky = on; }); },
          [this] { for_a_while("SIGKILL", [this](bool on) { host_.kernel.unkillable = on; }); },
          [=, this] {
            break_kernel(dice_.one_of({"move", "move_pages"}));
          },
          [=, this] {
            host_.referee.excuse_all();
            break_kernel(dice_.one_of({"plan_apteam", "make_groups", "gather_roots", "join"}));
          }};
}

void Storm::for_a_while(const char* what, const std::function<void(bool on)>& set) {
  host_.agenda.trace("{} fails", what);
  set(true);
  repairs_.emplace_back([set] { set(false); });
  host_.agenda.after(dice_.one_in(3) ? 10s : dice_.up_to(1s), [this, what, set] {
    host_.agenda.trace("{} works again", what);
    set(false);
  });
}

void Storm::note_excuses(Apid apid) {
  const Application& app = host_.applications().at(apid);
  // An attached aprun is told that its launch cannot be recorded, and can be run again.
  if (app.request().time || (journal_was_full_ && !app.record.task)) excuse(app);
}

void Storm::excuse(const Application& app) {
  host_.referee.excuse(app.record.task ? app.record.task->job : app.apid());
}

void Storm::with_aprun(const Application& app, void (Aprun::*action)()) {
  for (Aprun& aprun : users_.apruns) {
    if (aprun.is_attached() && aprun.apid() == app.apid()) (aprun.*action)();
  }
}

NodeSet Storm::any_node() { return {dice_.pick(host_.publisher.shown.nodes).nid}; }

}  // namespace psched::daemon::simulation
