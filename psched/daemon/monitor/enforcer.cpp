#include "psched/daemon/monitor/enforcer.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

Enforcer::Enforcer(Dependencies dependencies) : deps_(dependencies) {
  deps_.monitor.on_measurements([this](const Measurements& measurements) { take(measurements); });
}

void Enforcer::measure_outside_load() {
  if (const auto load = deps_.usage.read_outside_load()) {
    deps_.scheduler.report_outside_load(*load);
    deps_.changes.note();
  }
  // While there are gangs, the monitor reads the memory together with theirs.
  if (deps_.scheduler.timetable().gangs.empty()) take_machine(kernel::MachineMemory::read());
}

void Enforcer::take_machine(const kernel::MachineMemory& machine) {
  if (deps_.setup.hardware.described) return;
  const std::optional<OutsideMemory> outside = deps_.usage.outside_memory(machine);
  if (outside) {
    deps_.scheduler.report_outside_memory(outside->use, outside->usable_swap);
    deps_.changes.note();
  }
  const gang::MemoryBudget budget = deps_.scheduler.memory_budget();
  // What an application took before it joined its cgroup moves the line too, when that is freed.
  const bool has_gangs = !deps_.scheduler.timetable().gangs.empty();
  if (std::exchange(reserve_, budget.reserve) != budget.reserve || outside || has_gangs)
    deps_.kernel.leave_free(budget.reserve, budget.charged);
}

void Enforcer::take(const Measurements& measurements) {
  for (const auto& change : measurements.asleep) {
    if (const Application* app = deps_.apps.find_sliced(change.first)) {
      deps_.lifecycle.guard(app->apid(), [&] { take_sleep(*app, change.second); });
    }
  }
  for (const auto& [apid, activity] : measurements.activity) {
    if (deps_.apps.find_sliced(apid) == nullptr) continue;
    log::debug("application {} is {}{}, with a load of {:.2f}", apid,
               activity.coupled ? "coupled" : "independent", activity.busy ? " and busy" : "",
               activity.load);
    deps_.usage.set_load(apid, activity.load);
    deps_.scheduler.report_activity(apid, activity);
  }
  for (const auto& reading : measurements.memory) {
    if (Application* app = deps_.apps.find_sliced(reading.first)) {
      const Duration cpu_time = measurements.cpu_time.at(app->apid());
      deps_.lifecycle.guard(app->apid(), [&] { take_reading(*app, reading.second, cpu_time); });
    }
  }
  if (measurements.machine) take_machine(*measurements.machine);
  for (const Apid apid : measurements.braked) {
    if (const Application* app = deps_.apps.find_sliced(apid)) deps_.slices.may_be_running(*app);
  }
  for (const Apid apid : measurements.with_strays) {
    if (Application* app = deps_.apps.find_sliced(apid)) deps_.lifecycle.bring_back_strays(*app);
  }
  deps_.changes.note();
}

void Enforcer::take_sleep(const Application& app, bool asleep) {
  deps_.usage.set_asleep(app.apid(), asleep);
  deps_.scheduler.report_asleep(app.apid(), asleep);
  if (!asleep && app.gang->running()) deps_.slices.request(app);
}

void Enforcer::take_reading(Application& app, const MemoryReading& reading, Duration cpu_time) {
  if (app.move || reading.migrations != app.record.migrations) return;
  deps_.usage.set_memory(app.apid(), reading);
  deps_.usage.count_cpu_time(app, cpu_time);
  deps_.usage.update_share(app);
  // The state of its GPU is not its own growth, and has been admitted.
  if (app.record.parked_gpu) return;
  app.record.peak_memory = std::max(app.record.peak_memory, reading.resident);
  const Duration in_slices = app.in_slices(deps_.loop.now());
  deps_.scheduler.report_memory(app.apid(), reading.use);
  deps_.scheduler.report_time(app.apid(), in_slices);

  // How far a crash may set back its time in slices. With no time limit only its account would
  // miss that, and can bear more.
  const auto unsaved = std::chrono::seconds(app.request().time ? 2 : 60);
  if (in_slices - app.record.in_slices > unsaved) deps_.apps.save(app);
  if (!reading.violation.empty()) deps_.lifecycle.fail(app.apid(), reading.violation);
  if (reading.victim && reading.violation.empty()) kill_for_memory(app, *reading.victim);
}

void Enforcer::kill_for_memory(Application& app, const Victim& victim) {
  const kernel::ProcessId id = victim.process.id;
  const auto process = deps_.kernel.watch(id, [] {});
  if (!process || std::exchange(app.last_victim, id) == id) return;
  if (victim.step) {
    deps_.runs.edit_step(app.record, *victim.step, [](auto& step) { step.out_of_memory = true; });
  } else if (!std::exchange(app.record.out_of_memory, true)) {
    deps_.apps.save(app);
  }
  app.tell(oom_notice(fmt::format("process {} ({})", id.pid, printable(victim.process.name)),
                      victim.limit));
  process->signal(SIGKILL);
}

}  // namespace psched::daemon
