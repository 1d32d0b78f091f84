#include "psched/daemon/monitor/usage.h"

#include <algorithm>
#include <utility>

namespace psched::daemon {

UsageTable::UsageTable(const Hardware& hardware, Loop& loop, Monitor& monitor, SliceLog& slices,
                       AppTable& apps, UserAccounts& accounts)
    : described_(hardware.described),
      loop_(loop),
      monitor_(monitor),
      slices_(slices),
      apps_(apps),
      accounts_(accounts) {
  apps.on_removal([this](Apid apid) {
    if (const auto gone = measured_.extract(apid))
      accounts_.note_ended(gone.mapped().uid, gone.mapped().cpu_time);
  });
}

void UsageTable::measure(const Application& app) {
  const AppRecord& record = app.record;
  slices_.describe(app.apid(), app.command(), record.posting.user, gang::cpus_of(record.places),
                   loop_.now());
  if (app.joining) return;
  const bool pins_to_old_cpus = record.pins_itself && !described_ && !app.move &&
                                record.first_places != record.places &&
                                app.request().least_pes == 0;
  std::vector<StepLimit> step_limits;
  for (const RunningStep& step : record.steps) {
    if (step.memory > 0)
      step_limits.push_back({step.number.value(), step.guest.value_or(step.aprun), step.memory});
  }
  monitor_.watch({.gang = app.gang,
                  .places = record.places,
                  .pids = record.pids,
                  .claims = app.memory_claims(),
                  .pools_claims = record.slurm_rules,
                  .step_limits = std::move(step_limits),
                  .resident_limit = record.constraints.resident,
                  .limits = record.constraints.limits,
                  .first_places = pins_to_old_cpus ? record.first_places : gang::Places(),
                  .migrations = record.migrations});
}

const UsageTable::Measured& UsageTable::of(Apid apid) const {
  static const Measured kNothing;
  const auto found = measured_.find(apid);
  return found == measured_.end() ? kNothing : found->second;
}

void UsageTable::count_cpu_time(const Application& app, Duration total) {
  Measured& measured = measured_[app.apid()];
  measured.uid = app.uid();
  total += app.record.checkpoint.earlier_cpu_time;
  const Duration before = std::exchange(measured.cpu_time, std::max(total, measured.cpu_time));
  // What it used under an earlier daemon has been counted by that one.
  if (before == Duration() && app.record.started.value_or(up_since_) < up_since_) return;
  accounts_.count(app, measured.cpu_time - before);
  outside_.count(gang::cpus_of(app.record.places), measured.cpu_time - before);
}

void UsageTable::update_share(const Application& app) {
  constexpr Duration kSmoothing = std::chrono::seconds(1);
  Measured& measured = measured_[app.apid()];
  const Time now = loop_.now();
  const auto before = std::exchange(measured.share_taken, std::pair(now, measured.cpu_time));
  if (!before || now <= before->first) return;
  const double elapsed = to_seconds(now - before->first);
  const double recent = to_seconds(measured.cpu_time - before->second) / elapsed /
                        gang::cpus_of(app.record.places).size();
  const double earlier = measured.share.value_or(recent);
  measured.share =
      std::min(1.0, earlier + (recent - earlier) * elapsed / (elapsed + to_seconds(kSmoothing)));
}

std::optional<std::map<Cpu, double>> UsageTable::read_outside_load() {
  return described_ ? std::nullopt : outside_.read_load(loop_.now());
}

std::optional<OutsideMemory> UsageTable::outside_memory(const kernel::MachineMemory& machine) {
  gang::MemoryUse ours;
  Bytes our_swap = 0;
  for (const auto& [apid, app] : apps_.all()) {
    if (!app.alive() || app.record.places.empty()) continue;
    const MemoryReading& memory = of(apid).memory;
    // Pages that are being moved or restored would pass for somebody else's.
    if (app.move || app.state() == State::restoring ||
        (!memory.use.empty() && memory.migrations != app.record.migrations)) {
      return std::nullopt;
    }
    our_swap += memory.swapped;
    Bytes swapped = memory.swapped;
    for (const auto& [node, size] : memory.use) {
      const Bytes away = std::min(size, swapped);
      ours[node] += size - away;
      swapped -= away;
    }
  }
  return outside_.take_memory(machine, ours, our_swap);
}

}  // namespace psched::daemon
