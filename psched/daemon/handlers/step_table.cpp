#include "psched/daemon/handlers/step_table.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace psched::daemon {
namespace {

CpuSet cpus_of_calling_pe(const AppRecord& record, const Ancestry& caller) {
  for (const kernel::ProcessStat& process : caller) {
    const std::size_t pe = std::ranges::find(record.pids, process.id.pid) - record.pids.begin();
    if (pe < std::min(record.pids.size(), record.places.size()))
      return CpuSet::of(record.places[pe].cpus);
  }
  return {};
}

}  // namespace

std::uint64_t cpus_needed(const gang::Request& request) {
  std::uint64_t cpus = 0;
  for (const gang::Part& part : request.parts) cpus += std::uint64_t{part.pes} * part.depth;
  return cpus;
}

StepTable::StepTable(const AppRecord& record, const Hardware& hardware)
    : record_(record), hardware_(hardware) {
  CpuSet seen;
  for (const gang::Place& place : record.places) {
    for (const Cpu cpu : place.cpus) {
      if (!seen.contains(cpu)) cpus_.push_back(cpu);
      seen.insert(cpu);
    }
  }
}

std::size_t StepTable::count_unheld() const {
  std::size_t held = 0;
  for (const RunningStep& step : record_.steps) held += step.holds ? step.slots.size() : 0;
  return cpus_.size() - std::min(held, cpus_.size());
}

const RunningStep* StepTable::step_of(std::optional<kernel::ProcessId> aprun) const {
  if (!aprun) return nullptr;
  const auto found = std::ranges::find(record_.steps, *aprun, &RunningStep::aprun);
  return found == record_.steps.end() ? nullptr : &*found;
}

std::optional<kernel::ProcessId> StepTable::enclosing(const Ancestry& caller) const {
  for (const kernel::ProcessStat& process : caller) {
    if (step_of(process.id) != nullptr) return process.id;
  }
  return std::nullopt;
}

std::set<const RunningStep*> StepTable::steps_above(std::optional<kernel::ProcessId> aprun) const {
  std::set<const RunningStep*> above;
  for (const RunningStep* step = step_of(aprun); step != nullptr && above.insert(step).second;)
    step = step_of(step->within);
  return above;
}

// A malleable application may have lost some.
StepTable::Slots StepTable::slots_within(std::optional<kernel::ProcessId> aprun) const {
  Slots slots(cpus_.size());
  std::iota(slots.begin(), slots.end(), 0U);
  if (const RunningStep* step = step_of(aprun))
    std::erase_if(slots,
                  [&](unsigned slot) { return !std::ranges::binary_search(step->slots, slot); });
  return slots;
}

CpuSet StepTable::cpus_at(const Slots& slots) const {
  CpuSet cpus;
  for (const unsigned slot : slots) {
    if (slot < cpus_.size()) cpus.insert(cpus_[slot]);
  }
  return cpus;
}

std::optional<StepTable::Offer> StepTable::place(const Ancestry& caller,
                                                 const gang::Request& request,
                                                 const gang::Scheduler& scheduler) const {
  const std::optional<kernel::ProcessId> within = enclosing(caller);
  Slots slots = slots_within(within);
  const CpuSet all = cpus_at(slots);
  std::map<Cpu, unsigned> users;
  for (const RunningStep& step : record_.steps) {
    if (step.within != within) continue;
    for (const Cpu cpu : cpus_at(step.slots)) ++users[cpu];
  }
  std::set<unsigned> levels;
  for (const Cpu cpu : all) levels.insert(users[cpu]);

  gang::Posting posting = record_.posting;
  posting.request = request;
  posting.request.gpus.reset();
  const CpuSet own = cpus_of_calling_pe(record_, caller);
  for (const unsigned level : levels) {
    const CpuSet cpus = all.where([&](Cpu cpu) { return users[cpu] <= level; });
    auto places = scheduler.place_within(posting, cpus & own);
    if (!places && !own.includes(cpus)) places = scheduler.place_within(posting, cpus);
    if (!places) continue;
    const CpuSet taken = gang::cpus_of(*places);
    std::erase_if(slots, [&](unsigned slot) { return !taken.contains(cpus_[slot]); });
    return Offer{std::move(*places), std::move(slots), level > 0};
  }
  return std::nullopt;
}

StepTable::Offer StepTable::crowd(const Ancestry& caller, const gang::Request& request) const {
  return deal(slots_within(enclosing(caller)), request);
}

std::optional<StepTable::Offer> StepTable::hold(std::optional<kernel::ProcessId> within,
                                                const gang::Request& request,
                                                const protocol::StepRequest& wish) const {
  const std::set<const RunningStep*> above = steps_above(within);
  std::map<unsigned, unsigned> users;
  std::set<unsigned> held;
  for (const RunningStep& step : record_.steps) {
    if (above.contains(&step)) continue;
    for (const unsigned slot : step.slots) ++users[slot];
    if (step.holds && !wish.overlap) held.insert(step.slots.begin(), step.slots.end());
  }
  Slots slots = slots_within(std::nullopt);
  std::erase_if(slots, [&](unsigned slot) { return held.contains(slot); });
  const std::size_t wanted =
      wish.whole ? cpus_.size() : std::min<std::size_t>(cpus_needed(request), cpus_.size());
  if (slots.size() < wanted) return std::nullopt;
  std::ranges::stable_sort(slots, {}, [&](unsigned slot) { return users[slot]; });
  slots.resize(wanted);
  std::ranges::sort(slots);
  return deal(std::move(slots), request);
}

StepTable::Slots StepTable::gpus_suiting(const gang::GpuRequest& wanted) const {
  Slots found;
  for (unsigned at = 0; record_.gpus && at < record_.gpus->size(); ++at) {
    if (gang::is_of_type(record_.gpus->at(at).name, wanted.type)) found.push_back(at);
  }
  if (found.size() >= wanted.count) return found;
  throw Error("it asks for {}, and its job has {}; ask for fewer, or give the job more",
              describe(wanted), found.size());
}

std::optional<StepTable::Slots> StepTable::take_gpus(std::optional<kernel::ProcessId> within,
                                                     const gang::GpuRequest& wanted,
                                                     bool shares) const {
  const std::set<const RunningStep*> above = steps_above(within);
  Slots open = gpus_suiting(wanted);
  std::map<unsigned, int> users;
  for (const RunningStep& step : record_.steps) {
    for (const unsigned at : step.gpus.value_or(Slots())) {
      // Those of the steps that it is in come first, since nobody else can have them.
      users[at] += above.contains(&step) ? -1 : 1;
      if (step.holds_gpus && !shares && !above.contains(&step)) std::erase(open, at);
    }
  }
  if (open.size() < wanted.count) return std::nullopt;
  std::ranges::stable_sort(open, {}, [&](unsigned at) { return users[at]; });
  open.resize(wanted.count);
  std::ranges::sort(open);
  return open;
}

// In order, since neighbouring slots are neighbouring CPUs. If there are too few, each PE has all.
StepTable::Offer StepTable::deal(Slots slots, const gang::Request& request) const {
  if (slots.empty()) throw Error("application {} has no CPUs now", record_.posting.apid);
  const bool is_short = cpus_needed(request) > slots.size();
  gang::Places places;
  std::size_t next = 0;
  for (const gang::Part& part : request.parts) {
    for (unsigned pe = 0; pe < part.pes; ++pe) {
      gang::Place& place = places.emplace_back(gang::Place{record_.places.front().nid});
      for (std::size_t left = is_short ? slots.size() : part.depth; left > 0; --left)
        place.cpus.push_back(cpus_[slots[next++ % slots.size()]]);
      const auto first = std::ranges::find(hardware_.cpus, place.cpus[0], &Hardware::Processor::id);
      if (first != hardware_.cpus.end()) place.numa = first->numa;
    }
  }
  return {std::move(places), std::move(slots)};
}

}  // namespace psched::daemon
