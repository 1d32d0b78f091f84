#include "psched/daemon/reconciler.h"

#include <utility>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

std::optional<Time> earliest(std::initializer_list<std::optional<Time>> times) {
  std::optional<Time> first;
  for (const auto& time : times) {
    if (time && (!first || *time < *first)) first = time;
  }
  return first;
}

}  // namespace

Reconciler::Reconciler(Dependencies dependencies) : deps_(dependencies), timer_(deps_.loop) {
  deps_.changes.reconcile_ = [this] { reconcile(); };
}

void Reconciler::reconcile() {
  Changes& changes = deps_.changes;
  if (!changes.pending_) return;
  decide();
  for (const Task& task : std::exchange(changes.after_decision_, {})) task();
  const std::uint64_t order = deps_.slicer.send_orders(!changes.after_applying_.empty());
  for (Task& task : std::exchange(changes.after_applying_, {}))
    waiters_.push_back({order, std::move(task)});
  publish_if_allowed();
}

// Acting on a decision can be a change in its turn.
void Reconciler::decide() {
  bool& pending = deps_.changes.pending_;
  while (pending) {
    deps_.task_runs.post_more();
    pending = false;
    deps_.reservations.drop_expired();
    const Time now = deps_.loop.now();
    for (const gang::Action& action : deps_.scheduler.decide(now)) {
      Application* app =
          deps_.apps.find(std::visit([](const auto& any) { return any.apid; }, action));
      if (app != nullptr && app->alive())
        deps_.lifecycle.guard(app->apid(), [&] { act(*app, action); });
    }
    if (!pending) deps_.moves.balance(now);
  }
}

void Reconciler::act(Application& app, const gang::Action& action) {
  if (const auto* launch = std::get_if<gang::Launch>(&action)) {
    deps_.lifecycle.feed(app.apid(), Event::placed,
                         {.places = launch->places, .gpus = launch->gpus});
  } else if (const auto* transfer = std::get_if<gang::TransferGpu>(&action)) {
    deps_.gpus.begin(app, *transfer);
  } else if (const auto* adapt = std::get_if<gang::Adapt>(&action)) {
    deps_.resizing.adapt(app, adapt->places);
  } else if (const auto* end = std::get_if<gang::Terminate>(&action)) {
    app.record.out_of_memory |= end->short_of_memory;
    if (end->short_of_memory || app.record.is_stored())
      return deps_.lifecycle.fail(app.apid(), end->reason);
    deps_.lifecycle.feed(app.apid(), Event::told_to_end, {.reason = end->reason});
  } else if (const auto* park = std::get_if<gang::Park>(&action)) {
    // The pager follows the scheduler's state, and elsewhere the kernel pages out what is frozen.
    if (park->to_swap) return log::info("application {} is parked in swap", app.apid());
    deps_.checkpoints.park(app, park->arrival);
  } else {
    const std::string& text = std::get<gang::Tell>(action).text;
    log::info("application {}: {}", app.apid(), text);
    app.tell(protocol::Notice{text});
  }
}

void Reconciler::publish_if_allowed() {
  const Time allowed = deps_.publisher.next_allowed();
  const bool too_soon = deps_.loop.now() < allowed;
  timer_.at(earliest({deps_.scheduler.next_decision(), deps_.moves.next_look(),
                      deps_.reservations.next_expiry(),
                      too_soon ? std::optional(allowed) : std::nullopt}),
            [this] { on_timer(); });
  if (too_soon) return;
  deps_.publisher.publish(deps_.status);
  while (!waiters_.empty() && deps_.slicer.done(waiters_.front().order)) {
    deps_.loop.post(std::move(waiters_.front().task));
    waiters_.pop_front();
  }
}

// The scheduler only estimates who has run for how long, and must not end anyone on an estimate.
void Reconciler::on_timer() {
  for (const gang::Timetable::Gang& gang : deps_.scheduler.timetable().gangs) {
    const Application* app = deps_.apps.find_sliced(gang.apid);
    if (app == nullptr) continue;
    deps_.scheduler.report_time(gang.apid, app->in_slices(deps_.loop.now()));
  }
  deps_.changes.note();
}

}  // namespace psched::daemon
