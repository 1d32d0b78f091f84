#include "psched/daemon/gpus/gpu_use.h"

#include <algorithm>
#include <utility>

#include "config/spelling.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

Bytes part_of(const Application& app) {
  return app.request().gpus.value_or(gang::GpuRequest{}).memory;
}

bool is_parked(const Application& app, kernel::ProcessId process) {
  const std::optional<ParkedGpu>& parked = app.record.parked_gpu;
  return parked && std::ranges::count(parked->processes, process) > 0;
}

}  // namespace

GpuUse::GpuUse(Dependencies dependencies) : deps_(dependencies) {
  deps_.apps.on_removal([this](Apid apid) { holders_.erase(apid); });
  if (deps_.driver == nullptr) return;
  deps_.driver->watch([this](const protocol::GpuSurvey* survey) {
    deps_.inventory.take(survey);
    review();
  });
}

GpuUse::OnGpu GpuUse::seen_of(Apid apid, const gang::GpuId& id) const {
  const auto holder = holders_.find(apid);
  if (holder == holders_.end() || !holder->second.seen.contains(id)) return {.has_unnamed = true};
  return holder->second.seen.at(id);
}

void GpuUse::review() {
  for (auto& [apid, holder] : holders_) holder.seen.clear();
  std::vector<Application*> holders;
  for (const Apid apid : deps_.scheduler.gpu_holders()) holders.push_back(deps_.apps.find(apid));
  if (!deps_.inventory.is_silent()) {
    const std::map<pid_t, Owner> before = std::exchange(owners_, {});
    for (unsigned index = 0; index < deps_.inventory.all().size(); ++index)
      attribute(index, holders, before);
  }
  deps_.inventory.update_scheduler();
  for (Application* app : holders) deps_.lifecycle.guard(app->apid(), [&] { follow(*app); });
}

// None if it has ended. One that is dying may have lost its ancestors, so the answer is kept.
std::optional<GpuUse::Owner> GpuUse::owner_of(pid_t pid,
                                              const std::map<pid_t, Owner>& before) const {
  const std::optional<kernel::ProcessStat> stat = deps_.kernel.stat(pid);
  if (!stat) return std::nullopt;
  const auto known = before.find(pid);
  if (known != before.end() && known->second.process == stat->id && known->second.apid)
    return known->second;
  try {
    return Owner{stat->id, deps_.apps.enclosing(deps_.kernel.ancestry(pid))};
  } catch (const Error&) {
    return Owner{stat->id};
  }
}

void GpuUse::attribute(unsigned index, const std::vector<Application*>& holders,
                       const std::map<pid_t, Owner>& before) {
  const protocol::GpuReading& reading = deps_.inventory.all()[index].reading;
  std::map<Apid, OnGpu*> seen;
  for (const Application* app : holders) {
    if (app->record.has_gpu(reading.uuid))
      seen[app->apid()] = &holders_[app->apid()].seen[reading.uuid];
  }
  const bool is_busy = reading.percent_busy != 0U;
  bool has_unnamed = !reading.processes;
  std::vector<protocol::GpuProcess> outsiders;
  for (const protocol::GpuProcess& process : reading.processes.value_or(outsiders)) {
    // In a container, the driver's pids are the host's, and those of our own applications too.
    has_unnamed |= !process.uid;
    if (!process.uid && seen.empty()) outsiders.push_back(process);
    const std::optional<Owner> owner = process.uid ? owner_of(process.pid, before) : std::nullopt;
    if (!owner) continue;
    owners_[process.pid] = *owner;
    const Application* app = owner->apid ? deps_.apps.find(*owner->apid) : nullptr;
    const bool is_leaving = owner->apid && (app == nullptr || !app->alive());
    if (is_leaving || (app != nullptr && is_parked(*app, owner->process))) continue;
    if (app == nullptr || !seen.contains(app->apid()) ||
        deps_.scheduler.gpu_parking(app->apid()) == gang::GpuParking::away) {
      outsiders.push_back(process);
      deps_.accounts.look_up(*process.uid);
      continue;
    }
    OnGpu& own = *seen.at(app->apid());
    own.processes.push_back(owner->process);
    own.memory =
        own.memory && process.memory ? *own.memory + *process.memory : std::optional<Bytes>();
    own.may_be_busy |= process.percent_busy ? *process.percent_busy > 0 : is_busy;
  }
  for (const auto& [apid, own] : seen) {
    own->has_unnamed = has_unnamed;
    own->may_be_busy |= has_unnamed && is_busy;
  }
  deps_.inventory.set_outsiders(index, std::move(outsiders));
}

void GpuUse::follow(Application& app) {
  if (app.state() != State::running) return;
  Holder& holder = holders_[app.apid()];
  Bytes memory = 0;
  // It is not to blame for time in which others keep it from running.
  bool may_be_busy = app.record.parked_gpu || app.record.suspension.imposed() ||
                     deps_.scheduler.displaced(app.apid()) ||
                     holder.seen.size() < app.record.gpu_ids().size();
  for (const auto& [id, seen] : holder.seen) {
    memory += seen.memory.value_or(0);
    may_be_busy |= seen.may_be_busy;
  }
  const Time now = deps_.loop.now();
  const bool was_idle = holder.idle_since.has_value();
  holder.idle_since = may_be_busy ? std::nullopt : std::optional(holder.idle_since.value_or(now));
  const Duration idle = now - holder.idle_since.value_or(now);
  deps_.scheduler.report_gpu_use(app.apid(), memory, idle >= deps_.settings.young());
  if (was_idle != holder.idle_since.has_value() || deps_.scheduler.needs_decision())
    deps_.changes.note();
  deps_.accounts.note_gpu_use();
  hold_to_part(app);
  judge_idleness(app, holder, idle);
}

void GpuUse::hold_to_part(Application& app) const {
  const Bytes part = part_of(app);
  for (const auto& [id, seen] : holders_.at(app.apid()).seen) {
    if (part == 0 || seen.memory <= part) continue;
    app.record.out_of_memory = true;
    throw Error("it has {} on its GPU, which is past its limit, --gpu-mem {}; raise --gpu-mem",
                describe_size(seen.memory.value()), format_size(part));
  }
}

void GpuUse::judge_idleness(const Application& app, Holder& holder, Duration idle) const {
  const Duration limit = deps_.settings.gpu_idle_limit;
  Duration warning = deps_.settings.gpu_idle_warning;
  if (warning == Duration() || (limit > Duration() && warning >= limit)) warning = limit / 2;
  holder.is_warned &= holder.idle_since.has_value();
  if (warning == Duration() || idle < warning) return;
  if (!std::exchange(holder.is_warned, true)) {
    const std::string text = fmt::format(
        "application {} has left its GPUs idle for {}, and nobody else can have them{}", app.apid(),
        format_duration(warning),
        limit > Duration() ? fmt::format("; at {} it is ended", format_duration(limit)) : "");
    log::info("{}", text);
    app.tell(protocol::Notice{.text = text, .urgent = true});
  } else if (limit > Duration() && idle >= limit) {
    deps_.lifecycle.feed(
        app.apid(), Event::told_to_end,
        {.reason = fmt::format("it has left its GPUs idle for {}, the site's /Gpu/IdleLimit",
                               format_duration(limit))});
  }
}

std::vector<gang::GpuStatus> GpuUse::status() const {
  std::vector<gang::GpuStatus> all;
  for (const GpuInventory::Entry& entry : deps_.inventory.all()) {
    const gang::Gpu& gpu = entry.device.gpu;
    gang::GpuStatus& status = all.emplace_back(
        gang::GpuStatus{.index = static_cast<unsigned>(all.size()),
                        .uuid = gpu.uuid,
                        .name = gpu.name,
                        .bus = gpu.bus,
                        .near = gpu.near,
                        .state = deps_.inventory.state_of(entry),
                        .memory = gpu.memory > 0 ? std::optional(gpu.memory) : std::nullopt,
                        .memory_used = entry.reading.memory_used,
                        .percent_busy = entry.reading.percent_busy});
    if (const gang::Drain* drain = deps_.inventory.drain_of(entry)) status.drain = *drain;
    for (const protocol::GpuProcess& process : entry.outsiders) {
      status.outsiders.push_back({process.pid,
                                  process.uid ? deps_.accounts.name_of(*process.uid) : "",
                                  process.name, process.memory});
    }
    for (const Apid apid : deps_.scheduler.gpu_holders()) {
      const Application& app = *deps_.apps.find(apid);
      if (!app.record.has_gpu(gpu.uuid)) continue;
      const auto holder = holders_.find(apid);
      status.holders.push_back({apid, app.record.posting.user, part_of(app),
                                seen_of(apid, gpu.uuid).memory,
                                holder == holders_.end() ? std::nullopt : holder->second.idle_since,
                                deps_.scheduler.gpu_parking(apid)});
    }
  }
  return all;
}

}  // namespace psched::daemon
