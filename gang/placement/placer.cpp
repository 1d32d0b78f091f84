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
  Search(const Machine& machine, const Site& site, const CpuBooks& books, const Shape& shape,
         const Shape::Option& option, const Room& room)
      : machine_(machine),
        site_(site),
        books_(books),
        shape_(shape),
        option_(option),
        room_(room),
        burden_{books, room.own},
        usable_(room.cpus & option.cpus) {}

  bool feasible() {
    if (!room_.seats) return holds(usable_);
    for (const CpuSet& seat : *room_.seats) {
      if (CpuSet gap = seat & usable_; holds(gap)) seats_.push_back(std::move(gap));
    }
    return !seats_.empty();
  }

  // Where nobody loses time by it.
  std::optional<Places> without_slicing() {
    const CpuSet unheld = (books_.unheld() | own_alone()) & usable_;
    const CpuSet quiet = unheld - books_.disturbed();
    if (machine_.has_siblings() && !shape_.like.request.msp) {
      if (auto places = within(whole_cores_first(quiet))) return places;
    }
    if (auto places = within(quiet)) return places;
    const CpuSet idle = (books_.idle() | own_alone()) & usable_;
    for (const CpuSet& cpus :
         {idle - books_.disturbed(), unheld, idle, idle | (room_.yielding & usable_)}) {
      if (auto places = within(cpus)) return places;
    }
    return std::nullopt;
  }

  // It always finds places for a feasible shape.
  Places with_slicing(const std::vector<CpuSet>& parties) {
    std::vector<std::pair<std::uint64_t, CpuSet>> gaps;
    for (const CpuSet& each : room_.seats ? seats_ : parties) {
      CpuSet gap = room_.seats ? each : usable_ - each;
      if (may_hold(gap)) gaps.emplace_back(least_burden(gap), std::move(gap));
    }
    std::ranges::stable_sort(gaps, {}, [](const auto& gap) { return gap.first; });
    for (const auto& [cost, gap] : gaps) {
      if (auto places = least_busy(gap)) return std::move(*places);
    }
    const CpuSet& last_resort = room_.seats ? seats_.front() : usable_;
    if (auto places = least_busy(last_resort)) return std::move(*places);
    if (scattered_) return std::move(*scattered_);
    return pick(last_resort, allot_in(last_resort, {}).value_or(Allotment{}));
  }

 private:
  bool holds(const CpuSet& cpus) const { return may_hold(cpus) && allot_in(cpus, {}).has_value(); }

  bool may_hold(const CpuSet& cpus) const {
    return cpus.size() >= shape_.cpus && cpus.includes(shape_.pinned);
  }

  std::optional<Allotment> allot_in(const CpuSet& cpus, const Ranker& ranker) const {
    std::vector<Need> needs;
    for (std::size_t part = 0; part < option_.layouts.size(); ++part) {
      needs.push_back({option_.layouts[part], machine_.count_units(cpus & option_.eligible[part],
                                                                   shape_.like.request.msp)});
    }
    return allot(machine_.cells(), needs, room_.memory.pools, ranker);
  }

  Places pick(const CpuSet& cpus, const Allotment& allotment) const {
    return pick_places(machine_, burden_, shape_, option_, cpus, allotment);
  }

  std::optional<Places> within(const CpuSet& cpus) {
    if (!shape_.preferred.empty()) {
      if (auto places = attempt(cpus & shape_.preferred)) return places;
    }
    return attempt(cpus);
  }

  std::optional<Places> attempt(const CpuSet& cpus) {
    if (!may_hold(cpus) || std::exchange(last_tried_, cpus) == cpus) return std::nullopt;
    const Strategy strategy = site_.settings().strategy;
    const Ranking ranking(machine_, burden_, strategy, room_.memory, shape_.memory / shape_.cpus);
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
      for (const Lots& lots : allot_in(usable_, std::cref(ranking)).value_or(Allotment{}).lots) {
        for (const Lot& lot : lots) nodes.insert(machine_.cells()[lot.cell].nid);
      }
      fewest_nodes_ = nodes.size();
    }
    return fewest_nodes_;
  }

  CpuSet own_alone() const {
    CpuSet alone;
    for (const Cpu cpu : room_.own) {
      if (books_.holders(cpu) <= 1) alone.insert(cpu);
    }
    return alone;
  }

  // One thread of each unused core, and only as many others as the shape needs beyond those.
  CpuSet whole_cores_first(const CpuSet& cpus) const {
    CpuSet chosen = shape_.pinned & cpus;
    for (const Cpu cpu : cpus) {
      const std::vector<Cpu>& core = machine_.siblings(cpu);
      const auto unused = [&](Cpu each) { return burden_.gangs(each) == 0; };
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
      const unsigned level = burden_.gangs(cpu);
      if (level >= counts.size()) counts.resize(level + 1);
      ++counts[level];
    }
    return counts;
  }

  std::uint64_t least_burden(const CpuSet& cpus) const {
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
      CpuSet calm;
      for (const Cpu cpu : cpus) {
        if (burden_.gangs(cpu) <= level) calm.insert(cpu);
      }
      if (auto places = within(calm)) return places;
    }
    return std::nullopt;
  }

  const Machine& machine_;
  const Site& site_;
  const CpuBooks& books_;
  const Shape& shape_;
  const Shape::Option& option_;
  const Room& room_;
  Burden burden_;
  CpuSet usable_;
  std::vector<CpuSet> seats_;  // Those of the room that hold it.
  CpuSet last_tried_;
  // Under `compact`: the first places that were turned down for taking too many nodes.
  std::optional<Places> scattered_;
  unsigned fewest_nodes_ = 0;
};

}  // namespace

unsigned Room::widest() const {
  if (!seats) return cpus.size();
  unsigned widest = 0;
  for (const CpuSet& seat : *seats) widest = std::max(widest, (seat & cpus).size());
  return widest;
}

std::optional<Places> Placer::place(const Shape& shape, const Room& room) const {
  if (shape.memory > room.memory.total) return std::nullopt;
  std::optional<Search> first_feasible;
  for (const Shape::Option& option : shape.options) {
    Search search(machine_, site_, books_, shape, option, room);
    if (!search.feasible()) continue;
    if (auto places = search.without_slicing()) return places;
    if (!first_feasible) first_feasible.emplace(std::move(search));
  }
  if (!first_feasible) return std::nullopt;
  return first_feasible->with_slicing(parties_);
}

}  // namespace psched::gang
