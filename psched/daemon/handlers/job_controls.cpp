#include "psched/daemon/handlers/job_controls.h"

#include <algorithm>
#include <csignal>

#include "config/spelling.h"
#include "psched/daemon/jobs/job_status.h"
#include "psched/protocol/task_names.h"

namespace psched::daemon {

std::optional<protocol::SteerJob> JobControls::as_order(const protocol::Signal& request) const {
  protocol::SteerJob order{
      .tasks = {request.apid}, .signal = request.signal, .reason = request.reason};
  if (const Application* app = deps_.apps.find(request.apid); app != nullptr && app->record.task)
    order.tasks = ref_of(*app->record.task);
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
  if (!job.has_any_until(TaskState::running, tasks)) {
    throw Error("job {} is over: it {}", excerpt(format_task_ref(request.tasks)),
                describe(summarize(job, tasks).state));
  }
  if (request.order == JobOrder::signal && request.signal == 0)
    return client->reply(protocol::Done{});

  const bool holds = request.order == JobOrder::hold;
  if (holds || request.order == JobOrder::release) {
    if (job.is_listed())
      throw Error("job {} is run by its submitter, and cannot be held", job.id());
    if (tasks.positions && job.size() > 1)
      throw Error("only a whole array can be held or released; name job {}", job.id());
    const std::string action = hold(job, holds, client->peer());
    deps_.audit.record(*client, posting, action, request.reason);
  } else if (request.order == JobOrder::signal) {
    signal(*client, job, job.positions(tasks), request);
  } else {
    end_runs(*client, job, job.positions(tasks), request);
  }
  deps_.store.sync(job.id(), [this, client](const std::string& problem) {
    protocol::Done done;
    if (!problem.empty()) done.warnings = {"a restart of the daemon may undo this: " + problem};
    deps_.changes.reply_when_applied(client, done);
  });
}

std::string JobControls::hold(Job& job, bool on, const Peer& sender) {
  const bool is_administrator = deps_.authority.is_administrator(sender);
  if (job.hold_is_imposed() && !is_administrator) {
    throw Rejection(protocol::Cause::denied,
                    "permission denied: job {} was held by an administrator, and only they can "
                    "release it",
                    job.id());
  }
  deps_.jobs.hold(job, on, on && sender.uid != job.uid());
  return fmt::format("{} job {}", on ? "held" : "released", job.id());
}

std::vector<Apid> JobControls::running(const Job& job, const Positions& positions) const {
  std::vector<Apid> apids;
  for (const auto& [position, apid] : deps_.runs.applications_of(job)) {
    if (job.task(position).state == TaskState::running && deps_.apps.find(apid)->alive() &&
        std::ranges::binary_search(positions, position)) {
      apids.push_back(apid);
    }
  }
  return apids;
}

void JobControls::signal(const Client& client, Job& job, const Positions& positions,
                         const protocol::SteerJob& request) {
  const std::string action = "sent " + signal_name(request.signal);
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
