#include "psched/daemon/services.h"

#include <algorithm>
#include <utility>

#include "psched/daemon/checkpoint/stored_record.h"

namespace psched::daemon {
namespace {

// Gives a request to the one service that has a handle() for it.
template <class Request, class Service, class... Others>
void offer(const ClientPtr& client, const Request& request, Service& service, Others&... others) {
  if constexpr (requires { service.handle(client, request); }) {
    service.handle(client, request);
  } else {
    offer(client, request, others...);
  }
}

template <class... Kinds>
bool is_one_of(const protocol::ToDaemon& request) {
  return (std::holds_alternative<Kinds>(request) || ...);
}

bool is_audited(const protocol::ToDaemon& request) {
  const auto has_reason = [](const auto& message) {
    return requires { message.reason; };
  };
  return is_one_of<protocol::Switch, protocol::JobChanged>(request) ||
         std::visit(has_reason, request);
}

}  // namespace

Services::Services(const Setup& setup, Ports ports, std::vector<AppRecord> records)
    : ports_(std::move(ports)),
      settings_(setup.configured),
      authority_(setup.owner),
      changes_(ports_.loop),
      saved_(ports_.storage, changes_, ports_.kernel.boot_id()),
      scheduler_(setup.hardware, settings_),
      allocations_(setup.directory),
      apps_(ports_.loop, ports_.storage),
      followers_(ports_.loop),
      audit_(ports_.loop, ports_.storage, apps_),
      accounts_(
          {ports_.loop, ports_.storage, ports_.directory, changes_, scheduler_, allocations_}),
      gpus_({setup, settings_, ports_.loop, ports_.kernel, authority_, audit_, changes_, saved_,
             scheduler_, apps_}),
      slice_requests_(setup, ports_.loop, scheduler_, apps_, changes_),
      usage_(setup.hardware, ports_.loop, ports_.monitor, slice_log_, apps_, accounts_),
      binder_(ports_.kernel, apps_, setup.hardware),
      floater_(ports_.kernel, apps_, setup.hardware),
      scheduler_link_(scheduler_, allocations_, apps_, changes_, accounts_),
      suspensions_({ports_.loop, changes_, scheduler_, apps_, slice_requests_, followers_}),
      lifecycle_({setup, settings_, ports_.loop, ports_.kernel, ports_.storage, ports_.descriptors,
                  changes_, apps_, scheduler_link_, slice_requests_, usage_, binder_, followers_,
                  gpus_}),
      found_({setup, ports_.loop, ports_.kernel, ports_.storage, ports_.outside, apps_, accounts_,
              usage_, slice_requests_, suspensions_, lifecycle_}),
      outside_({setup, settings_, ports_.loop, ports_.outside, changes_, scheduler_, apps_,
                accounts_, found_}),
      jobs_(settings_, ports_.job_store),
      prerequisites_(ports_.loop, changes_, jobs_),
      slots_({ports_.loop, ports_.kernel, ports_.job_store, scheduler_, apps_, lifecycle_, jobs_,
              prerequisites_,
              [this](const Job& job, unsigned position) {
                return task_runs_.applications_of(job).contains(position);
              }}),
      task_runs_({ports_.loop, ports_.kernel, ports_.storage, ports_.job_store, scheduler_,
                  allocations_, apps_, lifecycle_, jobs_, prerequisites_, slots_}),
      dumps_({settings_, ports_.loop, ports_.images, changes_, apps_, lifecycle_, suspensions_,
              slice_requests_, floater_, usage_}),
      restarts_({setup, ports_.loop, ports_.kernel, ports_.images, ports_.job_store, changes_,
                 scheduler_, saved_.get().reservations, scheduler_link_, apps_, lifecycle_,
                 suspensions_, task_runs_}),
      applicants_({setup, settings_, ports_.loop, ports_.kernel, authority_, scheduler_,
                   allocations_, saved_.get().reservations, suspensions_, apps_, ports_.images,
                   gpus_}),
      aprun_messages_({setup, ports_.kernel, changes_, apps_, lifecycle_}),
      steps_({setup, settings_, ports_.loop, ports_.kernel, scheduler_, apps_, usage_, jobs_,
              task_runs_}),
      admission_({setup, settings_, ports_.kernel, ports_.storage, changes_, scheduler_,
                  allocations_, scheduler_link_, apps_, applicants_, lifecycle_, aprun_messages_,
                  steps_, ports_.job_store, task_runs_}),
      controls_({ports_.kernel, authority_, audit_, changes_, scheduler_, apps_, lifecycle_,
                 suspensions_, slice_requests_}),
      submissions_({ports_.loop, ports_.kernel, ports_.storage, ports_.job_store, changes_,
                    scheduler_, allocations_, applicants_, jobs_, prerequisites_}),
      job_controls_({ports_.loop, ports_.storage, ports_.job_store, authority_, audit_, changes_,
                     apps_, lifecycle_, controls_, jobs_, prerequisites_, task_runs_, slots_}),
      job_amendments_({ports_.job_store, authority_, audit_, changes_, allocations_,
                       scheduler_link_, apps_, jobs_, prerequisites_, task_runs_, slots_}),
      job_queries_({authority_, changes_, jobs_, ports_.job_store, task_runs_, slots_}),
      checkpoints_({ports_.kernel, authority_, audit_, changes_, scheduler_link_, apps_,
                    suspensions_, dumps_, restarts_}),
      checkpoint_policy_(
          {ports_.loop, ports_.images, changes_, scheduler_, apps_, lifecycle_, dumps_}),
      resizing_({settings_, ports_.loop, authority_, audit_, changes_, scheduler_, apps_, usage_,
                 binder_, slice_requests_, followers_}),
      moves_({setup.hardware, ports_.loop, ports_.kernel, authority_, audit_, changes_, scheduler_,
              apps_, lifecycle_, usage_, slice_log_, followers_, floater_}),
      limits_({settings_, ports_.loop, ports_.directory, allocations_, scheduler_, scheduler_link_,
               lifecycle_, accounts_}),
      parameters_({setup.configured, settings_, ports_.directory, authority_, audit_, changes_,
                   saved_, scheduler_, limits_, outside_}),
      nodes_({authority_, ports_.loop, audit_, saved_, scheduler_, apps_, moves_}),
      reservations_({ports_.loop, ports_.storage, ports_.directory, authority_, audit_, changes_,
                     saved_, scheduler_, allocations_, apps_, lifecycle_, suspensions_}),
      slicer_link_({settings_, ports_.loop, ports_.slicer, ports_.monitor, ports_.pager, changes_,
                    scheduler_, apps_, slice_requests_, slice_log_, lifecycle_, floater_,
                    outside_}),
      queries_({ports_.loop, ports_.storage, slicer_link_, slice_log_, apps_, usage_}),
      enforcer_({setup, ports_.loop, ports_.kernel, ports_.monitor, changes_, scheduler_, apps_,
                 usage_, slice_requests_, lifecycle_, task_runs_}),
      gpu_use_({settings_, ports_.loop, ports_.kernel, ports_.gpus, changes_, scheduler_, apps_,
                lifecycle_, accounts_, gpus_}),
      gpu_transfers_({setup, ports_.loop, ports_.kernel, ports_.gpus, changes_, scheduler_, apps_,
                      lifecycle_, gpu_use_}),
      status_({setup, settings_, ports_.loop, ports_.kernel, ports_.storage, saved_.get(),
               scheduler_, apps_, usage_, floater_, accounts_, outside_, gpus_, gpu_use_, jobs_,
               [this] { return counters(); }}),
      reconciler_({ports_.loop, ports_.publisher, changes_, scheduler_, apps_, lifecycle_,
                   task_runs_, checkpoint_policy_, gpu_transfers_, resizing_, moves_, reservations_,
                   slicer_link_, status_}) {
  scheduler_.set_sharing(ports_.kernel.sharing());
  accounts_.restore();
  adopt(std::move(records));
  gpu_use_.review();
  task_runs_.restore();
  changes_.note();
  reconciler_.reconcile();
}

void Services::adopt(std::vector<AppRecord> records) {
  add_stored(records, ports_.images.load(), ports_.kernel, ports_.loop);
  for (AppRecord& record : records) {
    CheckpointRecord& checkpoint = record.checkpoint;
    if (checkpoint.stored == RestartWhen::at_next_start) checkpoint.stored = RestartWhen::at_once;
    if (checkpoint.image) dumps_.note_folder(record.posting.apid);
    if (checkpoint.image && record.account) ports_.images.erase(record.posting.apid);
    bool& suspended = record.suspension.batch;
    suspended = allocations_.missed_suspension(record.constraints.job).value_or(suspended);
    if (suspended && !record.constraints.job.empty())
      suspensions_.set_job(record.constraints.job, true);
  }
  // Those that run come first, so that the posted ones find the machine as they left it.
  std::stable_partition(records.begin(), records.end(),
                        [](const AppRecord& record) { return !record.places.empty(); });
  for (AppRecord& record : records) lifecycle_.adopt(std::move(record));
  admission_.expect_repeated_posts();
}

bool Services::has_work() const {
  return !apps_.all().empty() || !saved_.get().reservations.empty() || jobs_.count_unfinished() > 0;
}

void Services::tick() {
  enforcer_.measure_outside_load();
  outside_.look(usage_.outside_load());
  checkpoint_policy_.look();
  steps_.review();
  accounts_.save();
}

void Services::reload_limits() {
  parameters_.reload_limits([](const Warnings& /*logged*/) {});
}

void Services::save_applications() {
  apps_.save_all();
  accounts_.save();
}

void Services::dispatch(const ClientPtr& client, const protocol::ToDaemon& request) {
  // The sender's name may decide the limits of the first kind, and is recorded for the second.
  const bool launches = is_one_of<protocol::Post, protocol::DryRun, protocol::Submit>(request);
  if (!launches && !is_audited(request)) return route(client, request);
  ports_.directory.identify(client->peer(),
                            launches && names_decide(settings_) ? kNameNeeded : kNameWanted,
                            [this, client, request](const std::optional<DirectoryEntry>& user) {
                              client->user = user;
                              client->serve([&] { route(client, request); });
                            });
}

void Services::route(const ClientPtr& client, const protocol::ToDaemon& request) {
  if (const auto* signal = std::get_if<protocol::Signal>(&request)) {
    if (const auto order = job_controls_.as_order(*signal))
      return job_controls_.handle(client, *order);
  }
  std::visit(
      [&](const auto& message) {
        offer(client, message, admission_, aprun_messages_, steps_, controls_, submissions_,
              job_controls_, job_amendments_, job_queries_, slots_, checkpoints_, resizing_, moves_,
              limits_, parameters_, nodes_, gpus_, reservations_, queries_, followers_, *this);
      },
      request);
}

// One from another release does not get past the decoder.
void Services::handle(const ClientPtr& client, const protocol::Hello& /*hello*/) {
  client->reply(protocol::Done{});
}

void Services::handle(const ClientPtr& client, const protocol::Command& command) {
  const bool reloads = command.order == protocol::Order::reload_limits;
  authority_.require_administrator(client->peer(),
                                   reloads ? "reload the limits" : "shut the daemon down");
  if (reloads) {
    return parameters_.reload_limits([this, client, command](Warnings warnings) {
      audit_.record(*client, "reloaded the limits", command.reason);
      changes_.reply_when_applied(client, protocol::Done{.warnings = std::move(warnings)});
    });
  }
  audit_.record(*client, "shut the daemon down", command.reason);
  client->reply(protocol::Done{});
  ports_.shut_down(fmt::format("{} shut it down", client->user_name()));
}

gang::Counters Services::counters() const {
  gang::Counters all = slice_log_.counters();
  all.placed = lifecycle_.count_placed();
  all.exited = lifecycle_.count_exited();
  all.confirmed = reservations_.count_confirmed();
  all.migrations = moves_.count_done();
  return all;
}

}  // namespace psched::daemon
