#include "psched/daemon/handlers/job_amendments.h"

#include <fmt/ranges.h>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/protocol/task_names.h"

namespace psched::daemon {

void JobAmendments::handle(const ClientPtr& client, const protocol::AmendJob& request) {
  Job& job = *deps_.jobs.find(deps_.jobs.select({request.job}).job);
  deps_.authority.require_owner(client->peer(), job.record().application.posting);
  if (job.id() != request.job && job.size() > 1)
    throw Error("only a whole array can be changed; name job {}", job.id());
  if (job.has_ended()) throw Error("job {} is over; requeue it first", job.id());
  if (request.dependencies && job.began_attached())
    throw Error("job {} is run by its submitter, and cannot wait for another", job.id());

  JobRecord record = job.record();
  const std::vector<std::string> changes = edit(record, request, client->peer());
  if (changes.empty()) throw Error("name something to change");
  deps_.audit.record(*client, record.application.posting,
                     fmt::format("gave job {} {}", job.id(), fmt::join(changes, ", ")),
                     request.reason);
  deps_.jobs.amend(job, std::move(record));
  if (request.dependencies) {
    deps_.runs.withdraw_posted(job);
    deps_.prerequisites.admit(job);
  }
  amend_runs(job, request);
  reply_when_stored(deps_.store, deps_.changes, client, job.id());
}

std::vector<std::string> JobAmendments::edit(JobRecord& record, const protocol::AmendJob& request,
                                             const Peer& sender) const {
  gang::Posting& posting = record.application.posting;
  protocol::JobOptions& options = record.options;
  std::vector<std::string> changes;
  if (request.name) {
    if (request.name->empty()) throw Error("a job's name cannot be empty");
    options.name = printable(*request.name);
    changes.push_back(fmt::format("the name '{}'", options.name));
  }
  if (request.time) {
    set_time(posting, *request.time, sender);
    const std::optional<Duration>& time = posting.request.time;
    changes.push_back(time ? "a time limit of " + format_duration(*time) : "no time limit");
  }
  if (const auto most = request.throttle) {
    if (options.array.empty())
      throw Error("job {} is not an array, so it has no throttle", record.id);
    options.array =
        protocol::with_throttle(options.array, std::min<unsigned>(*most, protocol::kMostTasks));
    changes.push_back(*most > 0 ? fmt::format("a throttle of {}", *most) : "no throttle");
  }
  if (const auto priority = request.priority) {
    if (*priority > posting.request.priority)
      deps_.authority.require_administrator(sender, "raise a priority");
    posting.request.priority = *priority;
    changes.push_back(fmt::format("priority {}", *priority));
  }
  if (const auto& dependencies = request.dependencies) {
    const Bytes size = deps_.jobs.weigh(*dependencies);
    refuse_circle(record.id, *dependencies);
    record.size = std::max(record.size, size);
    options.dependencies = *dependencies;
    changes.emplace_back(dependencies->empty() ? "no dependencies" : "new dependencies");
  }
  return changes;
}

void JobAmendments::set_time(gang::Posting& posting, Duration time, const Peer& sender) const {
  posting.request.time = time > Duration() ? std::optional(time) : std::nullopt;
  posting.time_source.clear();
  if (deps_.authority.is_administrator(sender)) return;
  const allocations::Constraints constraints =
      deps_.allocations.constraints({.request = posting.request,
                                     .uid = posting.uid,
                                     .user = posting.user,
                                     .groups = posting.groups});
  if (constraints.time) posting.request.time = constraints.time;
  posting.time_source = constraints.time_source;
}

void JobAmendments::refuse_circle(Apid job,
                                  const std::vector<protocol::Dependency>& dependencies) const {
  std::set<Apid> seen;
  for (std::vector lists{&dependencies}; !lists.empty();) {
    const std::vector<protocol::Dependency>& list = *lists.back();
    lists.pop_back();
    for (const protocol::Dependency& dependency : list) {
      const Job* other = deps_.jobs.owner_of(dependency.of.job);
      if (other == nullptr || other->has_ended() || !seen.insert(other->id()).second) continue;
      if (other->id() == job)
        throw Error("job {} would then wait for itself, and never start", job);
      lists.push_back(&other->options().dependencies);
    }
  }
}

void JobAmendments::amend_runs(const Job& job, const protocol::AmendJob& request) {
  const gang::Posting& now = job.record().application.posting;
  std::vector<Apid> apids = deps_.slots.of(job);
  for (const auto& [position, apid] : deps_.runs.applications_of(job)) apids.push_back(apid);
  for (const Apid apid : apids) {
    Application& app = *deps_.apps.find(apid);
    gang::Posting& posting = app.record.posting;
    if (request.time) {
      posting.request.time = now.request.time
                                 ? std::optional(app.record.task_began + *now.request.time)
                                 : std::nullopt;
      posting.time_source = now.time_source;
    }
    if (request.priority) posting.request.priority = *request.priority;
    // The scheduler's pool keeps the last limit that it was given.
    if (request.throttle)
      app.record.most_at_once = job.most_at_once() > 0 ? job.most_at_once() : protocol::kMostTasks;
    deps_.scheduler.amend(app.record);
    if (app.alive() && !app.record.awaits_runner()) deps_.apps.save(app);
  }
}

}  // namespace psched::daemon
