#include "gang/placement/picker.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace psched::gang {
namespace {

// The least loaded CPUs of a cell; among equals, whole cores, and under as few caches as will do.
std::vector<Cpu> pick_cpus(const Machine& machine, const CpuLoad& load, const CpuSet& offered,
                           const Portion& portion) {
  struct Choice {
    unsigned weight = 0;
    unsigned crowding = 0;  // Siblings that are in use, or would be taken before it.
    unsigned cache_rank = 0;
    unsigned order = 0;
    Cpu cpu = 0;

    auto rank() const { return std::tuple(weight, crowding, cache_rank, order); }
  };
  std::vector<Choice> choices;
  std::map<unsigned, unsigned> under_cache;
  unsigned unbeatable = 0;
  choices.reserve(portion.units);
  for (const Cpu cpu : machine.cpus_in(portion.cell)) {
    if (!offered.contains(cpu)) continue;
    const Machine::Processor& processor = machine.processor(cpu);
    Choice choice{.weight = load.weight(cpu), .order = processor.order, .cpu = cpu};
    for (const Cpu sibling : machine.siblings(cpu)) {
      if (sibling == cpu) continue;
      const bool earlier = machine.processor(sibling).order < processor.order;
      choice.crowding += load.gangs(sibling) > 0 || (earlier && offered.contains(sibling)) ? 1 : 0;
    }
    under_cache[processor.l3] += choice.crowding == 0 ? 1 : 0;
    choices.push_back(choice);
    unbeatable += choice.weight == 0 && choice.crowding == 0 ? 1 : 0;
    // Later CPUs could only be as good, and of equals the earlier wins.
    if (unbeatable == portion.units && machine.has_one_cache(portion.cell)) break;
  }
  for (Choice& choice : choices) {
    // The smallest cache that holds them all; failing that, the largest.
    const unsigned there = under_cache[machine.processor(choice.cpu).l3];
    choice.cache_rank = there >= portion.units ? there : ~there;
  }
  // Where the CPUs are all alike, as idle ones often are, they are in order already.
  if (!std::ranges::is_sorted(choices, {}, &Choice::rank))
    std::ranges::nth_element(choices, choices.begin() + portion.units, {}, &Choice::rank);
  choices.resize(portion.units);
  if (!std::ranges::is_sorted(choices, {}, &Choice::order))
    std::ranges::sort(choices, {}, &Choice::order);
  std::vector<Cpu> cpus(portion.units);
  std::ranges::transform(choices, cpus.begin(), &Choice::cpu);
  return cpus;
}

std::vector<Cpu> pick_msps(const Machine& machine, const CpuLoad& load, const CpuSet& offered,
                           const Portion& portion) {
  const std::vector<Machine::Msp>& msps = machine.msps_in(portion.cell);
  std::vector<std::pair<unsigned, std::size_t>> choices;
  for (std::size_t index = 0; index < msps.size(); ++index) {
    if (!offered.includes(CpuSet::of(msps[index]))) continue;
    unsigned weight = 0;
    for (const Cpu cpu : msps[index]) weight += load.weight(cpu);
    choices.emplace_back(weight, index);
  }
  std::ranges::sort(choices);
  choices.resize(portion.units);
  std::ranges::sort(choices, {}, [](const auto& choice) { return choice.second; });
  std::vector<Cpu> cpus;
  for (const auto& [weight, index] : choices) std::ranges::copy(msps[index], back_inserter(cpus));
  return cpus;
}

Places pinned_places(const Machine& machine, const Part& part) {
  Places places;
  for (unsigned pe = 0; pe < part.pes; ++pe) {
    const CpuSet& cpus = part.pinned[pe % part.pinned.size()];
    places.push_back(place_on(machine, {cpus.begin(), cpus.end()}));
  }
  return places;
}

}  // namespace

Place place_on(const Machine& machine, std::vector<Cpu> cpus) {
  const Cell& cell = machine.cell_of(cpus.front());
  return {cell.nid, cell.pool, std::move(cpus)};
}

Places pick_places(const Machine& machine, const CpuLoad& load, const Shape& shape,
                   const Shape::Option& option, CpuSet cpus, const Allotment& allotment) {
  const Request& request = shape.posting.request;
  std::vector<Places> by_part(request.parts.size());
  for (const unsigned part : allotment.sequence) {
    if (!request.parts[part].pinned.empty()) {
      by_part[part] = pinned_places(machine, request.parts[part]);
      continue;
    }
    const CpuSet offered = cpus & option.eligible[part];
    std::vector<Cpu> picked;
    for (const Portion& portion : allotment.portions[part]) {
      const auto more = (request.msp ? pick_msps : pick_cpus)(machine, load, offered, portion);
      picked.insert(picked.end(), more.begin(), more.end());
    }
    cpus -= CpuSet::of(picked);
    const auto width = std::ssize(picked) / option.layouts[part].pes;
    by_part[part].reserve(option.layouts[part].pes);
    for (auto first = picked.begin(); first != picked.end(); first += width) {
      by_part[part].push_back(place_on(machine, {first, first + width}));
    }
  }
  if (by_part.size() == 1) return std::move(by_part.front());
  Places places;
  for (Places& some : by_part) std::ranges::move(some, back_inserter(places));
  return places;
}

}  // namespace psched::gang
