// The actions of an application's way from the posted list to running.

#include "psched/daemon/apps/lifecycle.h"

#include <utility>

#include "config/spelling.h"
#include "psched/daemon/apps/confinement.h"

namespace psched::daemon {
namespace {

constexpr auto kLookForAprunEvery = std::chrono::milliseconds(25);
constexpr auto kTimeToOfferShepherd = std::chrono::seconds(10);
// A command that is over by then never pays for joining.
constexpr auto kTimeBeforeJoining = std::chrono::milliseconds(20);

std::string apteam_not_made(const std::string& failure) {
  return fmt::format("its apteam could not be made: {}", failure);
}

}  // namespace

void Lifecycle::plan_apteam(Application& app, const gang::Places& places,
                            const gang::GpuIds& gpus) {
  AppRecord& record = app.record;
  record.places = places;
  if (!record.is_stored()) {
    record.first_places = places;
    ++placed_;
  }
  deps_.scheduler.note_launch(record);
  if (record.awaits_runner()) {
    runtime_of(app).descriptors = deps_.descriptors.for_application(app.uid(), 1);
    record.aprun = task_owner_->start_runner(record);
    if (!watch_processes(record, runtime_of(app))) feed(app.apid(), Event::aprun_gone);
  }
  if (record.listed) task_owner_->note_placed(record);
  const auto birth =
      record.task || record.is_stored() ? kernel::Birth::at_daemon : kernel::Birth::at_origin;
  kernel::ApteamRecord planned = deps_.kernel.plan_apteam(
      apteam_name(app.apid()), record.origin, birth, deps_.gpus.filter_for(record, gpus));
  planned.roots = record.team.roots;
  planned.shepherd = record.team.shepherd;
  // Until it has joined, it has the limits of the place where it was born.
  const bool starts_within_limits =
      planned.devices.empty() &&
      (birth == kernel::Birth::at_origin || (planned.mirrors.empty() && planned.numa.empty()));
  planned.joins_late = !planned.freezer.empty() && app.uid() != deps_.setup.owner &&
                       !deps_.settings.strict_turns && starts_within_limits &&
                       can_start_unconfined(app) && !another_is_unconfined();
  if (planned.joins_late) last_unconfined_ = app.apid();
  record.team = std::move(planned);
  deps_.gpus.grant(record, gpus);
  save_before_step(app);
  if (record.is_stored()) return;
  deps_.followers.announce(app.apid(), protocol::Change::launched,
                           fmt::format("on CPUs {}", format_ids(gang::cpus_of(places))));
}

// It can be neither measured nor stopped meanwhile, and many such could take all the memory.
bool Lifecycle::another_is_unconfined() const {
  const Application* last = deps_.apps.find(last_unconfined_);
  return last != nullptr && last->alive() && (last->joining || !last->gang);
}

// Nothing may be frozen that the guardian would not know to thaw.
void Lifecycle::save_before_step(Application& app) {
  if (deps_.apps.save(app)) return;
  throw Error("the daemon cannot write to {}; have room made there", deps_.setup.directory.path());
}

void Lifecycle::make_groups(Application& app) {
  if (app.record.posting.found) save_before_step(app);
  Event made = app.record.team.roots.empty() ? Event::groups_made : Event::groups_made_for_roots;
  if (app.record.is_stored()) made = Event::groups_made_for_image;
  deps_.kernel.make_groups(app.record.team, confinement_of(app, deps_.setup.hardware),
                           [this, apid = app.apid(), made](const std::string& failure) {
                             failure.empty() ? feed(apid, made)
                                             : fail(apid, apteam_not_made(failure));
                           });
}

// Only the daemon's own user may write to the cgroups, and so start a shepherd in them.
void Lifecycle::send_invitation(const Application& app) const {
  const kernel::ApteamRecord& team = app.record.team;
  app.tell(app.uid() == deps_.setup.owner
               ? protocol::Placed{team.unified_group(), team.legacy_groups()}
               : protocol::Placed{});
}

void Lifecycle::await_shepherd(const Application& app, Time since) {
  runtime_of(app).timer.after(kLookForAprunEvery, [this, &app, since] {
    const auto aprun = deps_.kernel.stat(app.record.aprun.value().pid);
    const bool absent =
        (aprun && aprun->stopped()) || deps_.loop.now() - since > kTimeToOfferShepherd;
    absent ? feed(app.apid(), Event::aprun_absent) : await_shepherd(app, since);
  });
}

// Its aprun will answer the invitation when it runs again. Until then it holds no place.
void Lifecycle::requeue(Application& app) {
  app.record.places = app.record.first_places = {};
  app.record.gpus.reset();
  --placed_;
  deps_.scheduler.requeue(app.record, "its aprun is stopped, or does not answer");
  deps_.apps.save(app);
}

void Lifecycle::take_shepherd(Application& app, pid_t pid) {
  Runtime& runtime = runtime_of(app);
  runtime.timer.cancel();
  const kernel::ProcessId aprun = app.record.aprun.value();
  const auto shepherd = deps_.kernel.child_of(aprun, pid, app.uid());
  if (!shepherd || deps_.apps.enclosing({{.id = *shepherd}})) {
    throw Error("process {} is not a free child of aprun", pid);
  }
  deps_.apps.set_shepherd(app, *shepherd);
  save_before_step(app);
  if (const auto stat = deps_.kernel.stat(aprun.pid))
    runtime.reaped_cpu_time = stat->children_cpu_time;
}

void Lifecycle::gather_roots(Application& app) {
  deps_.kernel.gather_roots(
      app.record.team, hard_limits_of(app.record.constraints.limits),
      [this, apid = app.apid()](const ApteamPtr& team, const std::string& failure) {
        if (!failure.empty()) return fail(apid, apteam_not_made(failure));
        const Application* same = deps_.apps.find(apid);
        const bool named = same != nullptr && !same->record.pids.empty();
        feed(apid, named ? Event::found_running : Event::gathered, {.team = team});
      });
}

void Lifecycle::hand_to_slicer(Application& app, const ApteamPtr& team) {
  AppRecord& record = app.record;
  app.gang = std::make_shared<Gang>(app.apid(), team, record.in_slices);
  // It may have got another kind of apteam than was planned.
  if (std::exchange(record.team, team->record()) != team->record()) deps_.apps.save(app);
  app.joining = record.team.joins_late;
  Runtime& runtime = runtime_of(app);
  if (record.team.cpu.empty()) deps_.scheduler.mark_unweighted(app.apid());
  deps_.slices.may_be_running(app);
  if (!watch_processes(record, runtime)) return feed(app.apid(), Event::over);
  if (app.joining) {
    runtime.join_timer.after(record.started ? Duration() : kTimeBeforeJoining,
                             [this, &app] { join(app); });
  }
  take_charge(app);
}

void Lifecycle::join(const Application& app) {
  deps_.kernel.join(app.gang->shared_team(), [this, apid = app.apid()](const std::string& failure) {
    Application* same = deps_.apps.find_sliced(apid);
    if (same == nullptr) return;
    if (!failure.empty()) return fail(apid, apteam_not_made(failure));
    stop_joining(*same);
    take_charge(*same);
    deps_.changes.note();
  });
}

void Lifecycle::bring_back_strays(Application& app) {
  if (app.joining || app.move || app.in_dump) return;
  if (!std::exchange(app.told_of_strays, true)) {
    app.tell(protocol::Notice{
        "a process was moved to another cgroup, as systemd-run --scope does; psched brings it "
        "back, "
        "so the application's limits hold for it and not that cgroup's; use -m to limit memory"});
  }
  // The other cgroup's cpuset has undone its binding.
  app.record.needs_rebind = true;
  join(app);
}

void Lifecycle::after_joining(const Application& app, Task task) {
  runtime_of(app).after_joining.push_back(std::move(task));
}

void Lifecycle::stop_joining(Application& app) {
  app.joining = false;
  Runtime& runtime = runtime_of(app);
  runtime.join_timer.cancel();
  for (Task& task : std::exchange(runtime.after_joining, {})) deps_.loop.post(std::move(task));
}

void Lifecycle::take_charge(Application& app) {
  if (app.record.needs_rebind && !app.record.pids.empty() && !app.joining) deps_.binder.rebind(app);
  deps_.usage.measure(app);
}

void Lifecycle::send_start(Application& app) {
  AppRecord& record = app.record;
  record.started = record.started.value_or(deps_.loop.now());
  if (!record.aprun) {
    // A step's tasks are its PEs. A restart must know that before they run.
    for (const kernel::ProcessId task : record.team.roots) record.pids.push_back(task.pid);
    deps_.apps.save(app);
    deps_.usage.measure(app);
    feed(app.apid(), Event::pes_named, {.pids = record.pids});
  }
  app.tell(protocol::Start{
      .places = record.places,
      .bind = !deps_.setup.hardware.described,
      .limits = record.constraints.limits,
      .grace = app.grace(deps_.settings),
      .floats = record.floats,
      .confined = !record.floats && !record.team.cpuset.empty(),
      .gpus = record.gpus,
      .could_ask_for_gpus = record.gpus && !app.request().gpus && !deps_.gpus.all().empty()});
}

void Lifecycle::record_pes(Application& app, const std::vector<int>& pids) {
  AppRecord& record = app.record;
  // Only a malleable application's PEs ever change.
  const bool again = !record.pids.empty();
  if (again && (app.request().least_pes == 0 || pids == record.pids)) return;
  record.pids = pids;
  record.started = record.started.value_or(deps_.loop.now());
  if (!app.gang) return;
  if ((again || record.needs_rebind) && !app.move && !app.joining) deps_.binder.rebind(app);
  deps_.apps.save(app);
  deps_.usage.measure(app);
  // PEs that were forked just after their slice ended may not be stopped yet.
  if (!app.gang->team().freezer().freezes_new_children()) deps_.slices.may_be_running(app);
  deps_.changes.note();
}

}  // namespace psched::daemon
