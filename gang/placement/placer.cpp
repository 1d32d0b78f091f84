#include "gang/placement/placer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "gang/placement/picker.h"
#include "gang/placement/ranking.h"

namespace psched::gang {
namespace {

// One shape's search in one partition.
class Search {
 public:
  Search(const Machine& machine, const Site& site, const CpuLedger& ledger, const Shape& shape,
         const Shape::Option& option, const Room& room, const CpuSet& preferred)
      : machine_(machine),
        site_(site),
        ledger_(ledger),
        shape_(shape),
        option_(option),
        room_(room),
        preferred_(preferred),
        load_{ledger, room.own},
        usable_(room.cpus & option.cpus) {}

  bool feasible() const { return may_hold(usable_) && allot_in(usable_, {}).has_value(); }

  // Where nobody loses time by it.
  std::optional<Places> without_slicing() {
    const CpuSet unoccupied = (ledger_.unoccupied() | own_alone()) & usable_;
    const CpuSet quiet = unoccupied - ledger_.disturbed();
    if (machine_.has_siblings() && !shape_.posting.request.msp) {
      if (auto places = within(whole_cores_first(quiet))) return places;
    }
    if (auto places = within(quiet)) return places;
    const CpuSet idle = (ledger_.idle() | own_alone()) & usable_;
    for (const CpuSet& cpus :
         {idle - ledger_.disturbed(), unoccupied, idle, idle | (room_.reclaimable & usable_)}) {
      if (auto places = within(cpus)) return places;
    }
    return std::nullopt;
  }

  // It always finds places for a feasible shape.
  Places with_slicing(std::span<const CpuSet> parties) {
    // First fit leaves the gaps in the last parties.
    std::vector<std::pair<std::uint64_t, CpuSet>> gaps;
    for (const CpuSet& taken : parties.last(std::min(parties.size(), kPartiesTried))) {
      CpuSet gap = usable_ - taken;
      if (may_hold(gap)) gaps.emplace_back(least_load(gap), std::move(gap));
    }
    std::ranges::stable_sort(gaps, {}, [](const auto& gap) { return gap.first; });
    for (const auto& [cost, gap] : gaps) {
      if (auto places = least_busy(gap)) return std::move(*places);
    }
    if (auto places = least_busy(usable_)) return std::move(*places);
    if (scattered_) return std::move(*scattered_);
    return pick(usable_, allot_in(usable_, {}).value_or(Allotment{}));
  }

 private:
  bool may_hold(const CpuSet& cpus) const {
    return cpus.size() >= shape_.cpus && cpus.includes(shape_.pinned);
  }

  std::optional<Allotment> allot_in(const CpuSet& cpus, const Ranker& ranker) const {
    std::vector<Need> needs;
    for (std::size_t part = 0; part < option_.layouts.size(); ++part) {
      needs.push_back({option_.layouts[part], machine_.count_units(cpus & option_.eligible[part],
                                                                   shape_.posting.request.msp)});
    }
    return allot(machine_.cells(), needs, room_.memory.pools, ranker);
  }

  Places pick(const CpuSet& cpus, const Allotment& allotment) const {
    return pick_places(machine_, load_, shape_, option_, cpus, allotment);
  }

  std::optional<Places> within(const CpuSet& cpus) {
    if (!preferred_.empty()) {
      if (auto places = attempt(cpus & preferred_)) return places;
    }
    return attempt(cpus);
  }

  std::optional<Places> attempt(const CpuSet& cpus) {
    if (!may_hold(cpus) || std::exchange(last_tried_, cpus) == cpus) return std::nullopt;
    const Strategy strategy = site_.settings().strategy;
    const Ranking ranking(machine_, load_, strategy, room_.memory, shape_.memory / shape_.cpus);
    const auto allotment = allot_in(cpus, std::cref(ranking));
    if (!allotment) return std::nullopt;
    Places places = pick(cpus, *allotment);
    if (strategy != Strategy::compact || nodes_of(places).size() <= fewest_nodes(ranking)) {
      return places;
    }
    if (!scattered_) scattered_ = std::move(places);
    return std::nullopt;
  }

  unsigned fewest_nodes(const Ranking& ranking) {
    if (fewest_nodes_ == 0) {
      NodeSet nodes;
      for (const Portions& portions :
           allot_in(usable_, std::cref(ranking)).value_or(Allotment{}).portions) {
        for (const Portion& portion : portions) nodes.insert(machine_.cells()[portion.cell].nid);
      }
      fewest_nodes_ = nodes.size();
    }
    return fewest_nodes_;
  }

  CpuSet own_alone() const {
    CpuSet alone;
    for (const Cpu cpu : room_.own) {
      if (ledger_.occupants(cpu) <= 1) alone.insert(cpu);
    }
    return alone;
  }

  // One thread of each unused core, and only as many others as the shape needs beyond those.
  CpuSet whole_cores_first(const CpuSet& cpus) const {
    CpuSet chosen = shape_.pinned & cpus;
    for (const Cpu cpu : cpus) {
      const std::vector<Cpu>& core = machine_.siblings(cpu);
      const auto unused = [&](Cpu each) { return load_.gangs(each) == 0; };
      if (cpu == core.front() && std::ranges::all_of(core, unused)) chosen.insert(cpu);
    }
    unsigned count = chosen.size();
    for (const Cpu cpu : cpus - chosen) {
      if (count++ >= shape_.cpus) break;
      chosen.insert(cpu);
    }
    return chosen;
  }

  // How many of these CPUs have no other gang that wants to run, how many have one, and so on.
  std::vector<unsigned> histogram(const CpuSet& cpus) const {
    std::vector<unsigned> counts;
    for (const Cpu cpu : cpus) {
      const unsigned level = load_.gangs(cpu);
      if (level >= counts.size()) counts.resize(level + 1);
      ++counts[level];
    }
    return counts;
  }

  std::uint64_t least_load(const CpuSet& cpus) const {
    std::uint64_t sum = 0;
    unsigned left = shape_.cpus;
    unsigned level = 0;
    for (const unsigned count : histogram(cpus)) {
      const unsigned taken = std::min(left, count);
      sum += std::uint64_t{taken} * level++;
      left -= taken;
    }
    return sum;
  }

  std::optional<Places> least_busy(const CpuSet& cpus) {
    const std::vector<unsigned> counts = histogram(cpus);
    for (unsigned level = 0, enough = 0; level < counts.size(); ++level) {
      enough += counts[level];
      if (counts[level] == 0 || enough < shape_.cpus) continue;
      CpuSet least_loaded;
      for (const Cpu cpu : cpus) {
        if (load_.gangs(cpu) <= level) least_loaded.insert(cpu);
      }
      if (auto places = within(least_loaded)) return places;
    }
    return std::nullopt;
  }

  const Machine& machine_;
  const Site& site_;
  const CpuLedger& ledger_;
  const Shape& shape_;
  const Shape::Option& option_;
  const Room& room_;
  const CpuSet& preferred_;
  CpuLoad load_;
  CpuSet usable_;
  CpuSet last_tried_;
  // Under `compact`: the first places that were turned down for taking too many nodes.
  std::optional<Places> scattered_;
  unsigned fewest_nodes_ = 0;
};

}  // namespace

std::optional<Places> Placer::place(const Shape& shape, const Room& room) const {
  if (shape.memory > room.memory.total) return std::nullopt;
  CpuSet preferred = shape.preferred;
  if (room.gpus) {
    const CpuSet idle = shape.options.front().cpus & room.cpus & ledger_.idle();
    const auto gpus = pick_gpus(site_.gpus(), shape, *room.gpus, idle);
    if (!gpus) return std::nullopt;
    CpuSet near;
    for (const unsigned index : *gpus) near |= site_.gpus().all()[index].near;
    if (preferred.empty()) preferred = std::move(near);
  }
  std::optional<Search> first_feasible;
  for (const Shape::Option& option : shape.options) {
    Search search(machine_, site_, ledger_, shape, option, room, preferred);
    if (!search.feasible()) continue;
    if (auto places = search.without_slicing()) return places;
    if (!first_feasible) first_feasible.emplace(std::move(search));
  }
  if (!first_feasible) return std::nullopt;
  return first_feasible->with_slicing(parties_);
}

Placement Placer::complete(const Shape& shape, const Room& room, Places places) const {
  Placement placement{std::move(places)};
  if (!room.gpus) return placement;
  const GpuTable& table = site_.gpus();
  const GpuIndexes gpus = pick_gpus(table, shape, *room.gpus, cpus_of(placement.places)).value();
  for (const unsigned index : gpus) placement.gpus.push_back(table.all()[index].uuid);
  return placement;
}

}  // namespace psched::gang
