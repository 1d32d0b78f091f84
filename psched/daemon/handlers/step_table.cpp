#include "psched/daemon/handlers/step_table.h"

#include <algorithm>
#include <set>

namespace psched::daemon {
namespace {

// Each is looked up in /proc whenever another step asks.
constexpr std::size_t kMostSharingSteps = 64;

std::vector<Cpu> slots_of(const Application& app) {
  std::vector<Cpu> slots;
  for (const gang::Place& place : app.record.places)
    slots.insert(slots.end(), place.cpus.begin(), place.cpus.end());
  return slots;
}

// A malleable application may have lost some.
CpuSet cpus_at(const std::vector<Cpu>& slots, const std::vector<std::size_t>& positions) {
  CpuSet cpus;
  for (const std::size_t at : positions) {
    if (at < slots.size()) cpus.insert(slots[at]);
  }
  return cpus;
}

CpuSet cpus_of_calling_pe(const AppRecord& record, const Ancestry& caller) {
  for (const kernel::ProcessStat& process : caller) {
    const std::size_t pe = std::ranges::find(record.pids, process.id.pid) - record.pids.begin();
    if (pe < std::min(record.pids.size(), record.places.size()))
      return CpuSet::of(record.places[pe].cpus);
  }
  return {};
}

}  // namespace

StepTable::StepTable(const Kernel& kernel, const gang::Scheduler& scheduler, AppTable& apps)
    : kernel_(kernel), scheduler_(scheduler) {
  apps.on_removal([this](Apid apid) { steps_.erase(apid); });
}

const StepTable::Entry* StepTable::enclosing(const Entries& steps, const Ancestry& caller) {
  for (const kernel::ProcessStat& process : caller) {
    const auto found = std::ranges::find(steps, process.id, &Entry::aprun);
    if (found != steps.end()) return &*found;
  }
  return nullptr;
}

std::optional<StepTable::Offer> StepTable::find(const Application& outer, const Ancestry& caller,
                                                const gang::Request& request) {
  Entries& steps = steps_[outer.apid()];
  std::erase_if(steps, [&](const Entry& step) {
    const auto aprun = kernel_.stat(step.aprun.pid);
    return !aprun || aprun->id != step.aprun || aprun->state == 'Z' || aprun->id == caller[0].id;
  });
  const std::vector<Cpu> slots = slots_of(outer);
  const Entry* within = enclosing(steps, caller);
  const CpuSet all = within != nullptr ? cpus_at(slots, within->slots) : CpuSet::of(slots);
  std::map<Cpu, unsigned> users;
  for (const Entry& step : steps) {
    if (step.within != (within != nullptr ? std::optional(within->aprun) : std::nullopt)) continue;
    for (const Cpu cpu : cpus_at(slots, step.slots)) ++users[cpu];
  }
  std::set<unsigned> levels;
  for (const Cpu cpu : all) levels.insert(users[cpu]);

  gang::Posting posting = outer.record.posting;
  posting.request = request;
  const CpuSet own = cpus_of_calling_pe(outer.record, caller);
  for (const unsigned level : levels) {
    const CpuSet cpus = all.where([&](Cpu cpu) { return users[cpu] <= level; });
    auto places = scheduler_.place_within(posting, cpus & own);
    if (!places && !own.includes(cpus)) places = scheduler_.place_within(posting, cpus);
    if (places) return Offer{std::move(*places), level > 0};
  }
  return std::nullopt;
}

void StepTable::take(const Application& outer, const Ancestry& caller, const gang::Places& places) {
  Entries& steps = steps_[outer.apid()];
  const std::vector<Cpu> slots = slots_of(outer);
  if (steps.size() >= slots.size() + kMostSharingSteps) steps.erase(steps.begin());
  Entry step{caller[0].id};
  if (const Entry* within = enclosing(steps, caller)) step.within = within->aprun;
  const CpuSet cpus = gang::cpus_of(places);
  for (std::size_t at = 0; at < slots.size(); ++at) {
    if (cpus.contains(slots[at])) step.slots.push_back(at);
  }
  steps.push_back(std::move(step));
}

}  // namespace psched::daemon
