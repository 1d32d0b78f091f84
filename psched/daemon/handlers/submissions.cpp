#include "psched/daemon/handlers/submissions.h"

#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/jobs/run_outcome.h"
#include "psched/protocol/task_names.h"

namespace psched::daemon {

AppRecord Submissions::draft_application(const Client& client, const protocol::Post& post) const {
  deps_.applicants.check_may_launch(client.peer());
  if (post.task || post.step) throw Error("a Slurm step cannot be detached");
  Ancestry ancestry = deps_.kernel.ancestry(client.peer().pid);
  // Its limits are those of a command in the background.
  if (!ancestry.empty()) ancestry.front().group = 0;
  AppRecord record = deps_.applicants.draft(client, ancestry, post);
  gang::Posting& posting = record.posting;
  if (posting.batch) {
    throw Error(
        "a job that is detached from a batch job would outlive that, and its limits; submit it "
        "from a login, or leave out --detach and --each");
  }
  // If its submitter's limits cannot be kept, that is said now and not at each task.
  deps_.kernel.plan_apteam(apteam_name({}), record.origin, kernel::Birth::at_daemon, {});
  std::optional<protocol::ProcessLimit>& resident = record.constraints.resident;
  if (const auto most = record.origin.legacy_memory_limit();
      most && (!resident || *most < resident->value)) {
    resident = {*most, fmt::format("{} from its submitter's cgroup", format_size(*most))};
  }
  if (const auto result = deps_.scheduler.assess(posting); result.fit == gang::Fit::never)
    throw Error("{}", result.reason);
  return record;
}

void Submissions::handle(const ClientPtr& client, const protocol::Append& request) {
  std::erase_if(appending_,
                [&](const auto& other) { return other.expired() || other.lock() == client; });
  appending_.push_back(client);
  std::size_t size = request.text.size();
  for (const std::weak_ptr<Client>& each : appending_) {
    if (const ClientPtr other = each.lock(); other->peer().uid == client->peer().uid)
      size += other->appended.size();
  }
  if (size > protocol::kMostAppendedBytes) {
    throw Rejection(protocol::Cause::busy, "the lists that you submit at one time may take {}",
                    describe_size(protocol::kMostAppendedBytes));
  }
  client->appended += request.text;
  client->reply(protocol::Done{});
}

void Submissions::handle(const ClientPtr& client, const protocol::Submit& request) {
  std::string spec = std::exchange(client->appended, {}).insert(0, request.spec);
  deps_.storage.count_used(deps_.store.last_id());
  const Apid id = deps_.storage.next_apid();
  JobRecord record{.id = id,
                   .application = draft_application(*client, request.post),
                   .options = request.options,
                   .details = request.details,
                   .owner = deps_.store.identity_of(client->peer())};
  // Asked last: while it lives, what was read by its pid was its own.
  deps_.kernel.process_of(client->peer());
  AppRecord& application = record.application;
  application.posting.apid = id;
  std::string& name = record.options.name;
  name = name.empty() ? application.programs.at(0) : printable(name);
  record.options.queue = printable(record.options.queue);
  record.cpus = static_cast<unsigned>(deps_.allocations.amounts_of(
      application.posting.request, application.constraints)[gang::Resource::cpus]);
  record.size = spec.size() + size_of(application) + record.options.array.size() +
                deps_.jobs.weigh(record.options.dependencies);
  for (const auto& [key, value] : record.details) record.size += key.size() + value.size();

  Job job(std::move(record));
  // So that none of them is forgotten to make that room, or while it is being stored.
  for (const auto& [after, of] : job.options().dependencies)
    deps_.jobs.pin(deps_.jobs.owner_of(of.job)->id(), true);
  const auto unpin = [this, dependencies = job.options().dependencies] {
    for (const auto& [after, of] : dependencies)
      deps_.jobs.pin(deps_.jobs.owner_of(of.job)->id(), false);
  };
  try {
    deps_.jobs.make_room_for(job);
  } catch (const Error&) {
    unpin();
    throw;
  }
  deps_.storage.count_used(job.last_id());
  deps_.store.create(deps_.jobs.add(std::move(job)).record(), std::move(spec),
                     [this, client, id, unpin](const std::string& problem) {
                       acknowledge(client, id, problem);
                       unpin();
                     });
}

void Submissions::acknowledge(const ClientPtr& client, Apid id, const std::string& problem) {
  Job* job = deps_.jobs.find(id);
  if (problem.empty()) {
    if (job != nullptr) deps_.prerequisites.admit(*job);
    return deps_.changes.reply_when_applied(client, protocol::Submitted{id});
  }
  const std::string why = "it could not be stored: " + problem;
  if (job != nullptr) {
    deps_.jobs.update(*job, job->positions({}),
                      [&](TaskRecord& task) { cancel(task, why, deps_.loop.wall_now()); });
  }
  client->reply(protocol::Failure{.text = "the job is refused, since " + why});
}

}  // namespace psched::daemon
