#include "psched/daemon/handlers/job_controls.h"

#include <algorithm>
#include <csignal>

#include "config/spelling.h"
#include "psched/daemon/jobs/job_status.h"
#include "psched/protocol/task_names.h"

namespace psched::daemon {

void reply_when_stored(JobStore& store, Changes& changes, const ClientPtr& client, Apid job,
                       protocol::Done done) {
  store.sync(job, [&changes, client, done = std::move(done)](const std::string& problem) mutable {
    if (!problem.empty()) done.warnings = {"a restart of the daemon may undo this: " + problem};
    changes.reply_when_applied(client, done);
  });
}

std::optional<protocol::SteerJob> JobControls::as_order(const protocol::Signal& request) const {
  protocol::SteerJob order{
      .tasks = {request.apid}, .signal = request.signal, .reason = request.reason};
  const Application* app = deps_.apps.find(request.apid);
  if (app != nullptr && app->record.is_slot) return std::nullopt;
  if (app != nullptr && app->record.task) order.tasks = ref_of(*app->record.task);
  const Job* job = deps_.jobs.owner_of(order.tasks.job);
  if (job == nullptr || !job->has_any_until(TaskState::running, deps_.jobs.select(order.tasks)))
    return std::nullopt;
  return order;
}

void JobControls::handle(const ClientPtr& client, const protocol::SteerJob& request) {
  using protocol::JobOrder;
  const TaskSet tasks = deps_.jobs.select(request.tasks);
  Job& job = *deps_.jobs.find(tasks.job);
  const gang::Posting& posting = job.record().application.posting;
  deps_.authority.require_owner(client->peer(), posting);
  const bool is_over = !job.has_any_until(TaskState::running, tasks);
  if (request.order == JobOrder::requeue_failed || (is_over && request.order == JobOrder::requeue))
    return requeue_ended(client, job, tasks, request);
  if (is_over) {
    throw Error("job {} is over: it {}", excerpt(format_task_ref(request.tasks)),
                describe(summarize(job, tasks).state));
  }
  if (request.order == JobOrder::signal && request.signal == 0)
    return client->reply(protocol::Done{});

  const bool holds = request.order == JobOrder::hold;
  if (holds || request.order == JobOrder::release) {
    if (job.is_listed())
      throw Error("job {} is run by its submitter, and cannot be held", job.id());
    const std::string verb = hold(job, tasks, holds, client->peer());
    deps_.audit.record(*client, posting,
                       fmt::format("{} job {}", verb, excerpt(format_task_ref(request.tasks))),
                       request.reason);
  } else if (request.order == JobOrder::signal) {
    signal(*client, job, job.positions(tasks), request);
  } else {
    end_runs(*client, job, job.positions(tasks), request);
  }
  reply_when_stored(deps_.store, deps_.changes, client, job.id());
}

void JobControls::requeue_ended(const ClientPtr& client, Job& job, const TaskSet& tasks,
                                const protocol::SteerJob& request) {
  const std::string name = excerpt(format_task_ref(request.tasks));
  const TaskState least =
      request.order == protocol::JobOrder::requeue ? TaskState::completed : TaskState::failed;
  Positions positions = job.positions(tasks);
  std::erase_if(positions, [&](unsigned position) { return job.task(position).state < least; });
  if (positions.empty()) throw Error("no task of job {} has failed", name);
  if (job.began_attached())
    throw Error("job {} began as an attached aprun, whose command line is not kept", name);
  if (!job.can_run_again()) {
    throw Error("job {} has succeeded, so its command and environment are deleted; submit it anew",
                job.id());
  }
  const std::string what = fmt::format("{} of job {}", counted(positions.size(), "task"), name);
  deps_.audit.record(*client, job.record().application.posting, "requeued " + what, request.reason);
  const bool had_ended = job.has_ended();
  reopen(job, positions);
  for (const auto& [id, other] : deps_.jobs.all()) {
    if (!had_ended) break;
    if (!other.options().is_herald || other.options().dependencies.size() != 1) continue;
    const protocol::Dependency& awaited = other.options().dependencies.front();
    if (other.has_ended() && other.uid() == job.uid() && awaited.of.job == job.id() &&
        awaited.after == protocol::After::end) {
      reopen(*deps_.jobs.find(id), {0});
    }
  }
  const bool is_news = request.order == protocol::JobOrder::requeue_failed;
  reply_when_stored(deps_.store, deps_.changes, client, job.id(),
                    {.text = is_news ? what + " will run again" : ""});
}

// One that had ended starts only once the store is done with the files of its last life.
void JobControls::reopen(Job& job, const Positions& positions) {
  deps_.jobs.reopen(job, positions,
                    [this](TaskRecord& task) { run_again(task, deps_.storage.last_apid()); });
  deps_.prerequisites.dismiss(job.id());
  const auto is_forgotten = [this](const protocol::Dependency& dependency) {
    return deps_.jobs.owner_of(dependency.of.job) == nullptr;
  };
  deps_.store.sync(job.id(), [=, this, id = job.id()](const std::string& /*told to the sender*/) {
    Job* same = deps_.jobs.find(id);
    if (same == nullptr) return;
    JobRecord record = same->record();
    if (std::erase_if(record.options.dependencies, is_forgotten) > 0)
      deps_.jobs.amend(*same, std::move(record));
    deps_.prerequisites.admit(*same);
  });
}

std::string JobControls::hold(Job& job, const TaskSet& tasks, bool on, const Peer& sender) {
  const bool is_administrator = deps_.authority.is_administrator(sender);
  if (job.hold_is_imposed() && !is_administrator) {
    throw Rejection(protocol::Cause::denied,
                    "permission denied: job {} was held by an administrator, and only they can "
                    "release it",
                    job.id());
  }
  const bool is_whole = !tasks.positions || job.size() == 1;
  if (is_whole) deps_.jobs.hold(job, on, on && sender.uid != job.uid());
  if (!is_whole && !on && job.options().held)
    throw Error("job {} is held as a whole; release that, after holding what should wait",
                job.id());
  if (!is_whole || (!on && job.unheld() != job.waiting())) {
    Positions positions = job.positions(tasks);
    std::erase_if(positions, [&](unsigned position) { return job.task(position).held == on; });
    deps_.jobs.update(job, positions, [on](TaskRecord& task) { task.held = on; });
  }
  return on ? "held" : "released";
}

std::vector<Apid> JobControls::running(const Job& job, const Positions& positions) const {
  std::vector<Apid> apids;
  for (const auto& [position, apid] : deps_.runs.applications_of(job)) {
    if (job.task(position).state == TaskState::running && deps_.apps.find(apid)->alive() &&
        std::ranges::binary_search(positions, position)) {
      apids.push_back(apid);
    }
  }
  // A slot that has other tasks too is ended only once it is known to be busy with one of these.
  for (const Apid slot : deps_.slots.of(job)) {
    const Positions& lease = deps_.slots.lease_of(job, slot);
    if (!lease.empty() && deps_.apps.find(slot)->alive() && std::ranges::includes(positions, lease))
      apids.push_back(slot);
  }
  return apids;
}

void JobControls::signal(const Client& client, Job& job, const Positions& positions,
                         const protocol::SteerJob& request) {
  const std::string action = "sent " + checked_signal_name(request.signal);
  const std::string name = excerpt(format_task_ref(request.tasks));
  const std::vector<Apid> apids = running(job, positions);
  if (request.recipients != protocol::Recipients::all) {
    if (apids.empty()) throw Error("job {} has not started, so it takes no signal", name);
    bool found = false;
    for (const Apid apid : apids) found |= deps_.controls.signal_part(client, apid, request);
    if (found || !request.step) return;
    throw Rejection(protocol::Cause::unknown, "job {} has no step {} that runs", name,
                    *request.step);
  }
  if (request.signal == SIGKILL || asks_to_end(request.signal)) {
    const std::string why = Audit::sentence(client, action, request.reason);
    deps_.jobs.update(job, positions,
                      [&](TaskRecord& task) { cancel(task, why, deps_.loop.wall_now()); });
  } else if (apids.empty()) {
    throw Error("no task of job {} runs yet; SIGTERM would cancel it", name);
  }
  // Each run's signal is recorded under its apid, which for a single job is the job's.
  if (apids.empty() || job.is_array()) {
    deps_.audit.record(client, job.record().application.posting,
                       fmt::format("{} to job {}", action, name), request.reason);
  }
  for (const Apid apid : apids)
    deps_.controls.signal(client, {apid, request.signal, request.reason});
}

void JobControls::end_runs(const Client& client, Job& job, const Positions& positions,
                           const protocol::SteerJob& request) {
  const bool cancels = request.order == protocol::JobOrder::cancel;
  const std::string name = excerpt(format_task_ref(request.tasks));
  const std::vector<Apid> apids = running(job, positions);
  if (!cancels && apids.empty()) throw Error("no task of job {} runs, so it waits already", name);
  if (!cancels && job.began_attached())
    throw Error("job {} began as an attached aprun, whose command line is not kept", name);
  const std::string action = fmt::format("{} job {}", cancels ? "cancelled" : "requeued", name);
  const std::string why = Audit::sentence(client, action, request.reason);
  deps_.audit.record(client, job.record().application.posting, action, request.reason);
  deps_.jobs.update(job, positions, [&](TaskRecord& task) {
    if (cancels) return cancel(task, why, deps_.loop.wall_now());
    if (task.state == TaskState::running && task.pending_order != PendingOrder::cancel)
      task.pending_order = PendingOrder::requeue;
  });
  for (const Apid apid : apids) deps_.lifecycle.feed(apid, Event::told_to_end, {.reason = why});
}

}  // namespace psched::daemon
