#include "gang/placement/ranking.h"

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

namespace psched::gang {

void Ranking::operator()(std::vector<Group>& groups, const Layout& layout) const {
  if (groups.size() < 2) return;
  std::vector<Candidate> candidates;
  candidates.reserve(groups.size());
  for (const Group& group : groups) candidates.push_back(size_up(group, layout));
  if (strategy_ == Strategy::balance && layout.numa_limit == 0) {
    spread(candidates, layout);
  } else {
    pack(candidates, layout.pes);
  }
  std::ranges::transform(candidates, groups.begin(), &Candidate::group);
}

Ranking::Candidate Ranking::size_up(const Group& group, const Layout& layout) const {
  Candidate candidate{.group = group, .useful = std::min(group.pes, layout.pes)};
  for (const unsigned quota : {layout.per_node, layout.per_node > 0 ? 0 : layout.per_numa}) {
    if (quota > 0) candidate.useful = std::min(candidate.useful, quota);
  }
  unsigned weight = 0;
  for (unsigned cell = group.first; cell < group.end; ++cell) {
    for (const Cpu cpu : machine_.cpus_in(cell)) weight += load_.weight(cpu);
    candidate.cpus += machine_.cells()[cell].cpus;
  }
  candidate.load = static_cast<double>(weight) / candidate.cpus;
  candidate.short_of_memory = memory_.pools[machine_.cells()[group.first].pool] <
                              memory_per_cpu_ * layout.depth * candidate.useful;
  return candidate;
}

// As few nodes as will do, the tightest fit among them, and near each other.
void Ranking::pack(std::vector<Candidate>& candidates, unsigned pes) const {
  const double lean = strategy_ == Strategy::compact ? -1 : 1;
  std::ranges::sort(candidates, {}, [&](const Candidate& c) {
    return std::tuple(c.short_of_memory, ~c.useful, c.group.pes, lean * c.load, c.group.first);
  });
  if (candidates.front().useful >= pes) return;

  // The best first node is the one with the best neighbours, so try one in each of a few places.
  constexpr unsigned kMostSeeds = 8;
  std::vector<unsigned> seeds;
  NumaSet seeded;
  for (const Candidate& candidate : candidates) {
    if (candidate.useful < candidates.front().useful || seeds.size() == kMostSeeds) break;
    const NumaId numa = machine_.cells()[candidate.group.first].numa;
    if (!seeded.contains(numa)) seeds.push_back(candidate.group.first);
    seeded.insert(numa);
  }
  std::pair<std::uint64_t, unsigned> best{UINT64_MAX, 0};
  for (const unsigned seed : seeds) {
    if (const auto apart = gather(candidates, seed, pes); apart < best.first) best = {apart, seed};
  }
  gather(candidates, best.second, pes);
}

std::uint64_t Ranking::gather(std::vector<Candidate>& candidates, unsigned seed,
                              unsigned pes) const {
  const auto distance = [&](const Candidate& c) { return machine_.distance(seed, c.group.first); };
  const auto by_size = [&](const Candidate& c) {
    return std::tuple(c.short_of_memory, ~c.useful, c.group.first != seed, distance(c), c.group.pes,
                      c.group.first);
  };
  std::ranges::sort(candidates, {}, by_size);
  std::uint64_t apart = 0;
  for (auto next = candidates.begin(); next != candidates.end() && pes > 0; ++next) {
    if (next->useful > pes) {
      // The last few PEs need no large node: a near one that they fill is better.
      std::iter_swap(next, std::ranges::min_element(next, candidates.end(), {}, [&](auto& c) {
                       return std::tuple(c.useful < pes, c.short_of_memory, distance(c),
                                         c.group.pes);
                     }));
    }
    const unsigned taken = std::min(pes, next->useful);
    apart += std::uint64_t{taken} * distance(*next);
    pes -= taken;
  }
  return apart;
}

// Each PE in turn to the node with the least load.
void Ranking::spread(std::vector<Candidate>& candidates, const Layout& layout) {
  std::ranges::sort(candidates, {}, [](const Candidate& c) {
    return std::tuple(c.short_of_memory, c.load, c.group.first);
  });
  if (layout.per_node > 0 || layout.per_numa > 0 || layout.accelerated) return;

  using Turn = std::tuple<bool, double, std::size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  std::vector<unsigned> room;
  for (Candidate& candidate : candidates) {
    turns.emplace(candidate.short_of_memory, candidate.load, room.size());
    room.push_back(std::exchange(candidate.group.pes, 0));
  }
  for (unsigned pe = 0; pe < layout.pes && !turns.empty(); ++pe) {
    const auto [short_of_memory, load, index] = turns.top();
    turns.pop();
    Candidate& candidate = candidates[index];
    const double added = static_cast<double>(CpuLoad::kGangWeight) * layout.depth / candidate.cpus;
    if (++candidate.group.pes < room[index]) turns.emplace(short_of_memory, load + added, index);
  }
}

}  // namespace psched::gang
