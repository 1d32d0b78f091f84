#include "psched/daemon/handlers/admission.h"

#include <algorithm>
#include <utility>

#include "config/spelling.h"

namespace psched::daemon {
namespace {

void nest_in(const Application& outer, gang::Posting& posting) {
  posting.parents = outer.record.posting.parents;
  posting.parents.push_back(outer.apid());
  // It would otherwise preempt the application that its own aprun is in.
  posting.request.priority = std::min(posting.request.priority, outer.request().priority);
}

// A step's memory counts as that of the PE that has started it.
bool has_memory_for(const Application& outer, const gang::Request& request) {
  Bytes wanted = 0;
  for (const gang::Part& part : request.parts) wanted += part.pes * part.memory_per_pe;
  return wanted <= std::ranges::min(outer.memory_claims());
}

}  // namespace

void Admission::check_sender(const Client& client) const {
  const Peer& peer = client.peer();
  if (client.apid && deps_.apps.find(*client.apid) != nullptr) {
    throw Error("this connection already has an application; open another");
  }
  deps_.applicants.check_may_launch(peer);
}

void Admission::check_posted_list(const AppRecord& record) const {
  const AppTable::Posted posted = deps_.apps.posted(record.posting.uid);
  if (posted.count >= deps_.settings.posted_per_user) {
    throw Rejection(protocol::Cause::busy,
                    "you have {} applications posted, the most that /Global/PostedPerUser allows; "
                    "wait for some to start",
                    posted.count);
  }
  // Each is small, but thousands of the largest would make every snapshot take seconds.
  if (posted.size >= kMiB + deps_.settings.posted_per_user * kKiB / 2) {
    throw Rejection(protocol::Cause::busy,
                    "the programs, lists and labels of your posted applications take {}, the most "
                    "that /Global/PostedPerUser allows; wait for some to start",
                    describe_size(posted.size));
  }
  deps_.link.check_may_post(record);
}

Application* Admission::outer_of(const Ancestry& ancestry) {
  const auto outer = deps_.apps.enclosing(ancestry);
  return outer ? deps_.apps.find(*outer) : nullptr;
}

std::optional<StepTable::Offer> Admission::offer_as_step(Application& outer,
                                                         const Ancestry& ancestry,
                                                         const AppRecord& record,
                                                         const protocol::Post& post) {
  const gang::Request& request = record.posting.request;
  if (outer.uid() != record.posting.uid || (request.exclusive && !outer.request().exclusive))
    return std::nullopt;
  if (request.gpu_count() > 0) return std::nullopt;
  if (record.checkpoint.every)
    throw Error("--checkpoint: this is inside application {}; give that the option", outer.apid());
  const StepTable table = deps_.steps.table_of(outer, ancestry);
  auto offer = table.place(ancestry, request, deps_.scheduler);
  if (outer.record.slurm_rules)
    return offer || !post.oversubscribe ? offer : table.crowd(ancestry, request);
  if (!offer) return std::nullopt;
  // Only an application has memory set aside, or is resized.
  if (!has_memory_for(outer, request) || request.least_pes > 0) {
    if (deps_.link.assess(record).fit != gang::Fit::never) return std::nullopt;
  } else if (offer->shared) {
    // It never waits: the running steps may be waiting for it, as in a pipeline.
    try {
      check_posted_list(record);
      if (deps_.link.assess(record).fit == gang::Fit::now) return std::nullopt;
    } catch (const Rejection&) {
      // A step is not posted.
    }
  }
  return offer;
}

// Otherwise it is to have GPUs of its own, which nothing in a job of sbatch's may.
bool Admission::takes_outer_gpus(Application& outer, const Ancestry& ancestry,
                                 const AppRecord& record, const protocol::Post& post) {
  if (!post.request.gpus || !post.may_be_step || outer.uid() != record.posting.uid) return false;
  const StepTable table = deps_.steps.table_of(outer, ancestry);
  const bool has_cpus = post.oversubscribe || table.place(ancestry, post.request, deps_.scheduler);
  if (post.request.gpu_count() == 0) return has_cpus && !outer.record.gpu_ids().empty();
  try {
    table.gpus_suiting(*post.request.gpus);
    if (has_cpus) return true;
    throw Error("it does not fit the job's {}, and may have no GPUs but the job's; lower -n or -d",
                counted(table.count_cpus(), "CPU"));
  } catch (const Error&) {
    if (outer.record.slurm_rules) throw;
    return false;
  }
}

void Admission::handle(const ClientPtr& client, const protocol::Post& post) {
  const Peer& peer = client->peer();
  const kernel::ProcessId sender = deps_.kernel.process_of(peer);
  if (const auto apid = posted_before(sender)) {
    return deps_.aprun_messages.handle(client, protocol::Reattach{*apid});
  }
  const Ancestry ancestry = deps_.kernel.ancestry(peer.pid);
  check_sender(*client);
  if (post.step) return deps_.steps.request(client, ancestry, post);
  AppRecord record = deps_.applicants.draft(*client, ancestry, post);
  if (Application* outer = outer_of(ancestry)) {
    if (post.task) throw Error("this task is in application {} already", outer->apid());
    nest_in(*outer, record.posting);
    if (takes_outer_gpus(*outer, ancestry, record, post))
      return deps_.steps.request_gpus(client, *outer, ancestry, post);
    if (auto offer =
            post.may_be_step ? offer_as_step(*outer, ancestry, record, post) : std::nullopt) {
      outer->record.pins_itself |= post.pins_itself;
      return deps_.steps.start(*client, *outer, ancestry, std::move(*offer),
                               record.constraints.limits);
    }
    if (const auto deadlock = deps_.link.deadlock_of(record)) throw Error("{}", *deadlock);
  }
  check_posted_list(record);
  if (post.task) return add_task(client, std::move(record), *post.task, sender);
  record.aprun = sender;
  post_for({client}, std::move(record), post.listing);
}

// No task is answered until all have come.
void Admission::add_task(const ClientPtr& client, AppRecord record, const protocol::StepTask& task,
                         kernel::ProcessId process) {
  const unsigned pes = record.posting.request.pes();
  if (task.pe >= pes) throw Error("task {} is not one of this step's {}", task.pe, pes);
  const auto key = std::pair(client->peer().uid, task.step);
  steps_[key][task.pe] = {client, process};
  if (steps_[key].size() > pes || steps_[key].rbegin()->first >= pes) {
    steps_[key].erase(task.pe);
    throw Error("the tasks of this step disagree about their number");
  }
  if (steps_[key].size() < pes) {
    // Slurm ends a whole step when it cannot start, and this is how we hear of that.
    return client->on_hangup([this, key, pe = task.pe, process] {
      const auto step = steps_.find(key);
      if (step == steps_.end() || step->second[pe].second != process) return;
      step->second.erase(pe);
      if (step->second.empty()) steps_.erase(step);
    });
  }

  std::vector<ClientPtr> clients;
  for (const auto step = steps_.extract(key); const auto& [pe, member] : step.mapped()) {
    clients.push_back(member.first);
    record.team.roots.push_back(member.second);
  }
  record.team.shepherd = false;
  try {
    post_for(clients, std::move(record));
  } catch (const std::exception& error) {
    for (const ClientPtr& one : clients) one->reply(protocol::Failure{.text = error.what()});
  }
}

void Admission::post_for(const std::vector<ClientPtr>& clients, AppRecord record,
                         const std::optional<protocol::Listing>& listing) {
  if (listing) deps_.storage.count_used(deps_.job_store.last_id());
  const Apid apid = record.posting.apid = deps_.storage.next_apid();
  record.listed = listing.has_value();
  record.numbered_steps = listing && listing->is_step ? 1 : 0;
  const auto post = [&] { deps_.lifecycle.post(std::move(record)); };
  listing ? deps_.runs.list(record, *listing, post) : post();
  deps_.storage.count_used(apid);
  Application& app = *deps_.apps.find(apid);
  for (const ClientPtr& client : clients) {
    client->apid = apid;
    app.clients.push_back(client);
  }
  deps_.changes.when_decided([this, apid, clients] { answer_post(apid, clients); });
}

void Admission::answer_post(Apid apid, const std::vector<ClientPtr>& clients) {
  Application* app = deps_.apps.find(apid);
  // One that was launched at once is in the journal already.
  const bool waits = app != nullptr && is_posted(app->state());
  if (waits) deps_.apps.save(*app);
  for (const ClientPtr& client : clients)
    client->reply(protocol::Posted{apid, deps_.setup.personal});
  if (!waits) return;
  const gang::Wait wait = deps_.scheduler.explain_wait(apid);
  app->tell(protocol::Waiting{wait.reason(), wait.sentence()});
}

void Admission::expect_repeated_posts() {
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (app.record.awaits_shepherd()) adopted_by_aprun_[app.record.aprun->pid] = apid;
  }
}

std::optional<Apid> Admission::posted_before(kernel::ProcessId aprun) {
  const auto adopted = adopted_by_aprun_.extract(aprun.pid);
  const Application* app = adopted ? deps_.apps.find(adopted.mapped()) : nullptr;
  if (app == nullptr || app->record.aprun != aprun || !app->clients.empty()) return std::nullopt;
  return app->apid();
}

void Admission::handle(const ClientPtr& client, const protocol::DryRun& request) {
  gang::FitResult result;
  try {
    const Ancestry ancestry = deps_.kernel.ancestry(client->peer().pid);
    const protocol::Post post{
        .request = request.request, .may_be_step = true, .oversubscribe = request.oversubscribe};
    AppRecord record = deps_.applicants.draft(*client, ancestry, post);
    Application* outer = outer_of(ancestry);
    if (outer != nullptr) nest_in(*outer, record.posting);
    if (outer != nullptr && takes_outer_gpus(*outer, ancestry, record, post))
      record.posting.request.gpus.reset();
    auto offer = outer != nullptr ? offer_as_step(*outer, ancestry, record, post) : std::nullopt;
    result =
        offer ? gang::FitResult{.places = std::move(offer->places)} : deps_.link.assess(record);
  } catch (const Error& error) {
    const auto* rejection = dynamic_cast<const Rejection*>(&error);
    if (rejection != nullptr && rejection->cause() == protocol::Cause::busy) throw;
    result = {.fit = gang::Fit::never, .reason = error.what()};
  }
  client->reply(protocol::Assessment{result});
}

void Admission::handle(const ClientPtr& client, const protocol::QueryJob& query) {
  const Ancestry ancestry = deps_.kernel.ancestry(client->peer().pid);
  const auto* reservation = query.job.empty()
                                ? deps_.applicants.reservation_of(client->peer().uid, ancestry, "")
                                : nullptr;
  if (reservation == nullptr)
    return client->reply(deps_.allocations.report(query.job, ancestry, deps_.scheduler));
  client->reply(
      protocol::JobReport{.job = reservation->job, .shape = reservation->request.parts.at(0)});
}

}  // namespace psched::daemon
