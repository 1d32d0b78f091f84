#include "psched/daemon/handlers/steps.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "config/spelling.h"
#include "config/text.h"

namespace psched::daemon {
namespace {

// Beyond one for each CPU. Each is looked up in /proc whenever another step asks.
constexpr std::size_t kMostSharingSteps = 256;

bool is_full(const Application& app, const StepTable& table) {
  return app.record.steps.size() >= table.count_cpus() + kMostSharingSteps;
}

bool is_numbered(const RunningStep& step) { return step.number.has_value(); }

// Without `positions`, all that it has.
std::optional<std::vector<protocol::GrantedGpu>> gpus_at(
    const AppRecord& record, const std::optional<std::vector<unsigned>>& positions) {
  if (!record.gpus || !positions) return record.gpus;
  std::vector<protocol::GrantedGpu> gpus;
  for (const unsigned at : *positions) gpus.push_back(record.gpus->at(at));
  return gpus;
}

void check_fits(const Application& app, const StepTable& table, const protocol::Post& post) {
  if (!post.oversubscribe && cpus_needed(post.request) > table.count_cpus()) {
    throw Error(
        "More processors requested than permitted: the job has {}; ask for fewer, or give "
        "--overcommit",
        counted(table.count_cpus(), "CPU"));
  }
  if (const Bytes most = app.claimed_memory(); most > 0 && post.step.value().memory > most) {
    throw Error("Memory specification can not be satisfied: the job has {}; lower --mem",
                describe_size(most));
  }
}

}  // namespace

Steps::Steps(Dependencies dependencies) : deps_(dependencies), retry_(deps_.loop) {
  deps_.apps.on_removal([this](Apid apid) {
    const auto waiting = waiters_.extract(apid);
    if (!waiting) return;
    for (const Waiter& waiter : waiting.mapped())
      waiter.client->reply(protocol::Failure{.text = "the job has ended"});
  });
}

StepTable Steps::table_of(Application& app, const Ancestry& caller) {
  forget_dead(app, caller.at(0).id);
  return {app.record, deps_.setup.hardware};
}

protocol::StepPlaced Steps::placement(const Application& app, gang::Places places) const {
  const AppRecord& record = app.record;
  const bool confined = !record.floats && !record.team.cpuset.empty() &&
                        gang::cpus_of(places) == gang::cpus_of(record.places);
  return {.apid = app.apid(),
          .start = {.places = std::move(places),
                    .bind = !deps_.setup.hardware.described,
                    .limits = record.constraints.limits,
                    .confined = confined},
          .grace = app.grace(deps_.settings)};
}

void Steps::start(Client& client, Application& app, const Ancestry& caller, StepTable::Offer offer,
                  const protocol::ProcessLimits& limits) {
  const StepTable table(app.record, deps_.setup.hardware);
  // Leaving one out only makes its CPUs look less used.
  if (!is_full(app, table))
    app.record.steps.push_back({caller[0].id, table.enclosing(caller), std::move(offer.slots)});
  protocol::StepPlaced placed = placement(app, std::move(offer.places));
  placed.start.limits = limits;
  client.reply(placed);
}

Application& Steps::running_job(Apid id, UserId uid) {
  const Job* job = deps_.jobs.owner_of(id);
  if (job == nullptr)
    throw Rejection(protocol::Cause::unknown, "Invalid job id specified: psched has no such job");
  if (job->uid() != uid)
    throw Rejection(protocol::Cause::denied, "permission denied: the job is another user's");
  const unsigned position =
      job->positions(deps_.jobs.select({id == job->id() ? job->last_id() : id})).back();
  const TaskRecord& task = job->task(position);
  Application* app = task.state == TaskState::running ? deps_.apps.find(task.apid) : nullptr;
  if (app != nullptr && app->state() == State::restoring) return *app;
  if (app != nullptr && !is_sliced(app->state())) app = nullptr;
  if (app == nullptr || app->state() == State::terminating) {
    const bool is_over = has_ended(task.state) || app != nullptr;
    throw Error("{}", is_over ? "the job has ended, or is ending" : "the job does not run yet");
  }
  return *app;
}

void Steps::request(const ClientPtr& client, const Ancestry& caller, const protocol::Post& post) {
  Application& app = running_job(post.step.value().job, client->peer().uid);
  // Restored processes run for a moment before the daemon hears of them.
  if (app.state() == State::restoring) return request_later(client, caller, post);
  const StepTable table = table_of(app, caller);
  check_fits(app, table, post);
  app.record.pins_itself |= post.pins_itself;
  start_or_wait(app, {.client = client,
                      .aprun = caller[0].id,
                      .within = table.enclosing(caller),
                      .is_guest = deps_.apps.enclosing(caller) != app.apid(),
                      .request = post.request,
                      .wish = *post.step,
                      .shares_gpus = post.step->overlap});
}

void Steps::request_gpus(const ClientPtr& client, Application& app, const Ancestry& caller,
                         const protocol::Post& post) {
  app.record.pins_itself |= post.pins_itself;
  start_or_wait(app, {.client = client,
                      .aprun = caller[0].id,
                      .within = table_of(app, caller).enclosing(caller),
                      .request = post.request,
                      .wish = {.name = post.programs.empty() ? "" : post.programs.front(),
                               .whole = false,
                               .overlap = true},
                      .shares_gpus = post.request.gpus.value().memory > 0,
                      .caller = caller});
}

void Steps::start_or_wait(Application& app, const Waiter& waiter) {
  const ClientPtr& client = waiter.client;
  // Those that wait go first, if a step has just died.
  start_waiting(app);
  if (try_start(app, waiter)) return;
  waiters_[app.apid()].push_back(waiter);
  client->on_hangup([this, apid = app.apid(), gone = client.get()] {
    if (const auto waiting = waiters_.find(apid); waiting != waiters_.end())
      waiting->second.remove_if([&](const Waiter& each) { return each.client.get() == gone; });
  });
  client->tell(protocol::Waiting{
      .sentence = fmt::format("other steps have the job's {}",
                              waiter.request.gpu_count() > 0 ? "CPUs or GPUs" : "CPUs")});
}

void Steps::request_later(const ClientPtr& client, const Ancestry& caller,
                          const protocol::Post& post) {
  early_.emplace_back([=, this] { client->serve([&] { request(client, caller, post); }); });
  if (retry_.pending()) return;
  retry_.after(std::chrono::milliseconds(20), [this] {
    for (const Task& task : std::exchange(early_, {})) task();
  });
}

bool Steps::try_start(Application& app, const Waiter& waiter) {
  const protocol::StepRequest& wish = waiter.wish;
  const StepTable table(app.record, deps_.setup.hardware);
  const std::optional<gang::GpuRequest>& wanted = waiter.request.gpus;
  const auto gpus =
      wanted ? table.take_gpus(waiter.within, *wanted, waiter.shares_gpus) : std::nullopt;
  if (is_full(app, table) || (wanted && !gpus)) return false;
  auto offer = waiter.caller.empty() ? std::nullopt
                                     : table.place(waiter.caller, waiter.request, deps_.scheduler);
  if (!offer) offer = table.hold(waiter.within, waiter.request, wish);
  if (!offer) return false;
  AppRecord& record = app.record;
  const unsigned number = record.numbered_steps++;
  deps_.runs.add_step(record, {.number = number,
                               .name = printable(wish.name),
                               .pes = waiter.request.pes(),
                               .cpus = static_cast<unsigned>(offer->slots.size()),
                               .pid = waiter.aprun.pid,
                               .started = deps_.loop.wall_now()});
  record.steps.push_back({waiter.aprun, waiter.within, std::move(offer->slots), number,
                          !wish.overlap, wish.memory, std::nullopt, gpus, !waiter.shares_gpus});
  deps_.apps.save(app);
  if (wish.memory > 0) deps_.usage.measure(app);
  protocol::StepPlaced placed = placement(app, std::move(offer->places));
  placed.number = number;
  placed.start.gpus = gpus_at(record, gpus);
  placed.is_guest = waiter.is_guest;
  waiter.client->reply(placed);
  return true;
}

// A narrow step may pass a wide one, as in Slurm.
void Steps::start_waiting(Application& app) {
  const auto waiting = waiters_.find(app.apid());
  if (waiting == waiters_.end() || app.state() == State::terminating) return;
  const StepTable table(app.record, deps_.setup.hardware);
  std::size_t unheld = table.count_unheld();
  waiting->second.remove_if([&](const Waiter& waiter) {
    // A loop may have left thousands waiting, and this spares them the search.
    const std::size_t needed = waiter.wish.whole ? table.count_cpus() : cpus_needed(waiter.request);
    const bool is_hopeless =
        !waiter.within && !waiter.wish.overlap && unheld < std::min(needed, table.count_cpus());
    if (is_hopeless || !try_start(app, waiter)) return false;
    unheld = table.count_unheld();
    return true;
  });
}

void Steps::handle(const ClientPtr& client, const protocol::JoinStep& request) {
  Application* app = deps_.apps.find_sliced(request.apid);
  if (app == nullptr) throw Error("the job has ended");
  const kernel::ProcessId sender = deps_.kernel.process_of(client->peer());
  const auto step = std::ranges::find(app->record.steps, sender, &RunningStep::aprun);
  const auto shepherd = deps_.kernel.child_of(sender, request.shepherd, app->uid());
  if (step == app->record.steps.end() || !step->number || step->guest || !shepherd)
    throw Error("process {} is not the shepherd of a new step", request.shepherd);
  // It would take what it runs out of that application's limits.
  if (deps_.apps.enclosing(deps_.kernel.ancestry(sender.pid)))
    throw Error("a step of one job cannot be started from inside another, or from an application");
  step->guest = shepherd;
  deps_.apps.add_guest(*app, *shepherd);
  // Nothing may be frozen that the guardian would not know to thaw.
  if (!deps_.apps.save(*app))
    throw Error("the daemon cannot write to {}", deps_.setup.directory.path());
  deps_.usage.measure(*app);
  deps_.kernel.take_guest(app->gang->shared_team(), *shepherd,
                          [client](const std::string& failure) {
                            failure.empty() ? client->reply(protocol::Done{})
                                            : client->reply(protocol::Failure{.text = failure});
                          });
}

// After a restart from an image its sender is another process, so the step goes by its number.
void Steps::handle(const ClientPtr& client, const protocol::StepEnded& report) {
  Application* app = deps_.apps.find(report.apid);
  if (app == nullptr || app->uid() != client->peer().uid || !has_ended(report.state))
    throw Rejection(protocol::Cause::unknown, "you have no application {}", report.apid);
  const auto step =
      std::ranges::find(app->record.steps, std::optional(report.number), &RunningStep::number);
  if (step != app->record.steps.end()) forget(*app, *step);
  deps_.runs.edit_step(app->record, report.number, [&](protocol::StepStatus& ended) {
    ended.ended = deps_.loop.wall_now();
    ended.state = report.state;
    ended.status = std::clamp(report.status, 0, UINT8_MAX);
    ended.use = report.use;
  });
  client->reply(protocol::Done{});
  if (is_sliced(app->state())) start_waiting(*app);
}

void Steps::review() {
  for (const auto& [apid, listed] : deps_.apps.all()) {
    if (!is_sliced(listed.state()) || std::ranges::none_of(listed.record.steps, is_numbered))
      continue;
    Application& app = *deps_.apps.find(apid);
    forget_dead(app);
    start_waiting(app);
  }
}

void Steps::forget_dead(Application& app, kernel::ProcessId also) {
  for (const RunningStep& step : std::vector(app.record.steps)) {
    const auto aprun = deps_.kernel.stat(step.aprun.pid);
    if (aprun && aprun->id == step.aprun && aprun->state != 'Z' && step.aprun != also) continue;
    forget(app, step);
    if (!step.number) continue;
    deps_.runs.edit_step(app.record, *step.number, [&](protocol::StepStatus& lost) {
      lost.ended = deps_.loop.wall_now();
      lost.state = TaskState::cancelled;
      lost.status = 128 + SIGKILL;
    });
  }
}

void Steps::forget(Application& app, const RunningStep& step) {
  if (step.guest) deps_.apps.remove_guest(app, *step.guest);
  const bool is_kept = step.number && is_sliced(app.state());
  const bool had_limit = step.memory > 0;
  // `step` may be among those that this moves.
  std::erase_if(app.record.steps,
                [aprun = step.aprun](const RunningStep& each) { return each.aprun == aprun; });
  if (is_kept) deps_.apps.save(app);
  if (is_kept && had_limit) deps_.usage.measure(app);
}

}  // namespace psched::daemon
