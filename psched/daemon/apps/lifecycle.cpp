#include "psched/daemon/apps/lifecycle.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

Application& Lifecycle::post(AppRecord record) {
  const Apid apid = record.posting.apid;
  const std::size_t roots = std::max<std::size_t>(record.team.roots.size(), 1);
  // A task has no process until it is placed.
  Runtime runtime(deps_.loop, record.awaits_runner()
                                  ? nullptr
                                  : deps_.descriptors.for_application(record.posting.uid, roots));
  if (!watch_processes(record, runtime)) throw Error("the process that connected has ended");
  deps_.scheduler.post(record);
  runtimes_.emplace(apid, std::move(runtime));
  Application& app = deps_.apps.add(std::move(record));
  feed(apid, Event::accepted);
  return app;
}

void Lifecycle::feed(Apid apid, Event event, EventData data) {
  queue_.push_back({apid, event, std::move(data)});
  if (std::exchange(stepping_, true)) return;
  for (; !queue_.empty(); queue_.pop_front()) {
    const Pending& next = queue_.front();
    if (Application* app = deps_.apps.find(next.apid)) advance(*app, next.event, next.data);
  }
  stepping_ = false;
}

void Lifecycle::fail(Apid apid, std::string reason) {
  const Application* app = deps_.apps.find(apid);
  const bool stored = app != nullptr && app->record.is_stored();
  feed(apid, stored ? Event::not_restored : Event::failed, {.reason = std::move(reason)});
}

void Lifecycle::guard(Apid apid, const Task& work) try {
  work();
} catch (const std::exception& error) {
  fail(apid, error.what());
}

void Lifecycle::advance(Application& app, Event event, const EventData& data) {
  const auto [next, actions] =
      step(app.state(), app.record.posting.found ? as_for_found(event) : event);
  deps_.apps.set_state(app, next);
  for (const Action action : actions) {
    try {
      perform(action, app, data);
    } catch (const std::exception& error) {
      if (app.alive()) return fail(app.apid(), error.what());
      // It is ending already, and the remaining actions are what ends it.
      log::error("application {}: {} failed: {}", app.apid(), name_of(action), error.what());
    }
  }
  if (next == State::awaiting_report && !runtime_of(app).aprun) feed(app.apid(), Event::aprun_gone);
  if (next != State::closed) return;
  runtimes_.erase(app.apid());
  deps_.apps.remove(app.apid());
  deps_.changes.note();
}

void Lifecycle::perform(Action action, Application& app, const EventData& data) {
  switch (action) {
    case Action::announce_post:
      return deps_.followers.announce(app.apid(), protocol::Change::posted);
    case Action::plan_apteam:
      return plan_apteam(app, data.places, data.gpus);
    case Action::make_groups:
      return make_groups(app);
    case Action::invite_shepherd:
      send_invitation(app);
      return await_shepherd(app, deps_.loop.now());
    case Action::repeat_invitation:
      return send_invitation(app);
    case Action::requeue:
      return requeue(app);
    case Action::take_shepherd:
      return take_shepherd(app, data.shepherd);
    case Action::let_be_placed:
      return deps_.scheduler.release(app.apid());
    case Action::gather_roots:
      return gather_roots(app);
    case Action::hand_to_slicer:
      return hand_to_slicer(app, data.team);
    case Action::request_first_slice:
      return deps_.slices.request(app);
    case Action::send_start:
      return send_start(app);
    case Action::record_pes:
      return record_pes(app, data.pids);
    case Action::let_run_unsliced:
      return let_run_unsliced(app, data.reason);
    case Action::deliver_signal:
      return deliver_signal(app, data.signal);
    case Action::tell_cancelled:
      runtime_of(app).ending.cancelled_by = data.signal;
      return app.tell(protocol::Cancelled{data.signal});
    case Action::begin_grace:
      return begin_grace(app, data.reason);
    case Action::give_reason:
      app.record.termination_reason = (app.record.posting.found ? kLetGo : "") + data.reason;
      return tell_reason(app, data.reason);
    case Action::repeat_reason:
      if (const std::string& why = app.record.termination_reason; !why.empty()) {
        app.tell(protocol::Notice{why, true});
      } else if (!app.record.started) {
        app.tell(protocol::Cancelled{runtime_of(app).ending.cancelled_by});
      }
      return;
    case Action::note_report:
      return note_report(app, data.report);
    case Action::leave_lists:
      return leave_lists(app);
    case Action::destroy_apteam:
      return destroy_apteam(app, {});
    case Action::forget_gang:
      app.gang.reset();
      return deps_.usage.stop_measuring(app.apid());
    case Action::give_up_places:
      return give_up_places(app, data.reason);
    case Action::shelve:
      return shelve(app);
    case Action::restore:
      return restorer_->restore(app);
    case Action::take_restored:
      return take_restored(app, data.team);
    case Action::write_account:
      return write_account(app);
  }
}

// Watches aprun and the roots, as far as it has them. False if it has lost either already.
bool Lifecycle::watch_processes(const AppRecord& record, Runtime& runtime) {
  const Apid apid = record.posting.apid;
  if (record.aprun && !runtime.aprun) {
    runtime.aprun = deps_.kernel.watch(*record.aprun, [this, apid] {
      runtimes_.at(apid).aprun.reset();
      Application& app = *deps_.apps.find(apid);
      if (!app.record.is_stored() || !app.alive()) return feed(apid, Event::aprun_gone);
      app.record.aprun.reset();
      deps_.apps.save(app);
      // No fg can follow now. It is posted again, without that suspension.
      if (app.record.suspension.terminal) feed(apid, Event::not_restored);
    });
    if (!runtime.aprun) return false;
  }
  if (record.is_stored()) return true;
  if (!runtime.roots.empty() || record.awaits_shepherd() || record.awaits_runner()) return true;
  for (const kernel::ProcessId root : record.team.roots) {
    const auto listed = runtime.roots.emplace(runtime.roots.end());
    *listed = deps_.kernel.watch(root, [this, apid, listed] {
      auto& roots = runtimes_.at(apid).roots;
      roots.erase(listed);
      feed(apid, roots.empty() ? Event::over : Event::root_ended);
    });
    if (!*listed) runtime.roots.erase(listed);
  }
  return !runtime.roots.empty();
}

}  // namespace psched::daemon
