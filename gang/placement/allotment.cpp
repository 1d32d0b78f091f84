#include "gang/placement/allotment.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

namespace psched::gang {
namespace {

// Takes PEs for one part out of what is left, and can put them back.
class Filler {
 public:
  Filler(std::span<const Cell> cells, const Layout& layout, std::vector<unsigned> units,
         std::vector<Bytes>& pools)
      : cells_(cells),
        layout_(layout),
        units_(std::move(units)),
        pools_(pools),
        pes_in_numa_(pools.size()) {
    // A PE that may lie anywhere is just so many units.
    if (layout_.scope == Scope::host) {
      layout_.pes *= std::exchange(layout_.depth, 1);
      layout_.scope = Scope::cell;
    }
  }

  // An accelerated part that follows another starts at the node after that one's last.
  std::optional<Portions> fill(const Ranker& ranker, std::optional<Nid> after) {
    std::vector<Group> groups = cut(ranker || layout_.numa_limit > 0);
    if (layout_.accelerated) return fill_adjacent(groups, ranker, after);
    if (ranker) {
      std::erase_if(groups, [](const Group& group) { return group.pes == 0; });
      ranker(groups, layout_);
    } else if (layout_.numa_limit > 0) {
      std::ranges::sort(groups, {}, [](const Group& g) { return std::pair(~g.pes, g.first); });
    }
    const unsigned quota = layout_.per_node > 0 ? layout_.per_node : layout_.per_numa;
    if (quota > 0 ? fill_evenly(groups, quota) : fill_tightly(groups)) return portions();
    return std::nullopt;
  }

 private:
  struct Step {
    Portion portion;
    unsigned pes = 0;  // Those that start in this cell.
  };

  unsigned end_of(Scope scope, unsigned first, unsigned limit) const {
    const auto together = [&](const Cell& cell) {
      return (scope == Scope::node && cell.nid == cells_[first].nid) ||
             (scope == Scope::numa && cell.numa == cells_[first].numa);
    };
    unsigned end = first + 1;
    while (end < limit && together(cells_[end])) ++end;
    return end;
  }

  Scope group_scope() const {
    if (layout_.per_node > 0 || layout_.accelerated) return Scope::node;
    if (layout_.scope != Scope::cell) return layout_.scope;
    return layout_.per_numa > 0 || layout_.numa_limit > 0 ? Scope::numa : Scope::cell;
  }

  std::vector<Group> cut(bool measure) {
    const auto limit = static_cast<unsigned>(cells_.size());
    const Scope scope = group_scope();
    std::vector<Group> groups;
    groups.reserve(limit);
    for (unsigned first = 0; first < limit; first = groups.back().end) {
      Group& group = groups.emplace_back(Group{first, end_of(scope, first, limit), kUnmeasured});
      if (!measure) continue;
      group.pes = take(group, kUnmeasured);
      put_back(0);
    }
    return groups;
  }

  unsigned take(const Group& group, unsigned wanted) {
    unsigned taken = 0;
    for (unsigned first = group.first, end = 0; first < group.end && taken < wanted; first = end) {
      end = end_of(layout_.scope, first, group.end);
      taken += take_from_cells(first, end, wanted - taken);
    }
    return taken;
  }

  unsigned take_from_cells(unsigned first, unsigned end, unsigned wanted) {
    while (first < end && units_[first] == 0) ++first;
    if (first == end) return 0;
    const unsigned units = std::accumulate(units_.begin() + first, units_.begin() + end, 0U);
    const unsigned pes = std::min({wanted, units / layout_.depth, allowed_in(cells_[first])});
    for (unsigned cell = first, left = pes * layout_.depth; left > 0; ++cell) {
      const Step step{{cell, std::min(left, units_[cell])}, cell == first ? pes : 0};
      left -= step.portion.units;
      units_[cell] -= step.portion.units;
      pools_[cells_[cell].pool] -= step.pes * layout_.local_memory;
      unsigned& in_numa = pes_in_numa_[cells_[cell].numa];
      numa_used_ += in_numa == 0 && step.pes > 0 ? 1 : 0;
      in_numa += step.pes;
      steps_.push_back(step);
    }
    return pes;
  }

  unsigned allowed_in(const Cell& cell) const {
    const unsigned there = pes_in_numa_[cell.numa];
    if (there == 0 && layout_.numa_limit > 0 && numa_used_ == layout_.numa_limit) return 0;
    Bytes most = layout_.per_numa > 0 ? layout_.per_numa - there : kUnmeasured;
    if (layout_.local_memory > 0) most = std::min(most, pools_[cell.pool] / layout_.local_memory);
    return static_cast<unsigned>(most);
  }

  void put_back(std::size_t keep) {
    for (; steps_.size() > keep; steps_.pop_back()) {
      const Step& step = steps_.back();
      const Cell& cell = cells_[step.portion.cell];
      units_[step.portion.cell] += step.portion.units;
      pools_[cell.pool] += step.pes * layout_.local_memory;
      pes_in_numa_[cell.numa] -= step.pes;
      numa_used_ -= pes_in_numa_[cell.numa] == 0 && step.pes > 0 ? 1 : 0;
    }
  }

  bool take_exactly(const Group& group, unsigned pes) {
    const std::size_t before = steps_.size();
    if (take(group, pes) == pes) return true;
    put_back(before);
    return false;
  }

  bool fill_tightly(const std::vector<Group>& groups) {
    unsigned left = layout_.pes;
    for (auto group = groups.begin(); group != groups.end() && left > 0; ++group) {
      left -= take(*group, std::min(left, group->pes));
    }
    number_by_cell();
    return left == 0;
  }

  // The same count in each group, and the odd PEs, which are the last, in one more.
  bool fill_evenly(std::vector<Group>& groups, unsigned quota) {
    unsigned left = layout_.pes;
    for (auto group = groups.begin(); group != groups.end() && left >= quota; ++group) {
      if (!take_exactly(*group, quota)) continue;
      left -= quota;
      group->pes = 0;
    }
    number_by_cell();
    if (left == 0 || left >= quota) return left == 0;
    return std::ranges::any_of(
        groups, [&](const Group& group) { return group.pes > 0 && take_exactly(group, left); });
  }

  std::optional<Portions> fill_adjacent(const std::vector<Group>& nodes, const Ranker& ranker,
                                        std::optional<Nid> after) {
    std::vector<Group> starts = nodes;
    if (after) {
      std::erase_if(starts, [&](const Group& node) { return cells_[node.first].nid <= *after; });
      starts.resize(std::min<std::size_t>(starts.size(), 1));
    } else if (ranker) {
      std::erase_if(starts, [](const Group& node) { return node.pes == 0; });
      ranker(starts, layout_);
    }
    for (const Group& start : starts) {
      const auto from = std::ranges::lower_bound(nodes, start.first, {}, &Group::first);
      if (fill_powers_of_two({from, nodes.end()})) return portions();
      put_back(0);
    }
    return std::nullopt;
  }

  bool fill_powers_of_two(std::span<const Group> nodes) {
    unsigned left = layout_.pes;
    for (auto node = nodes.begin(); node != nodes.end() && left > 0; ++node) {
      unsigned pes = std::bit_floor(layout_.per_node > 0 ? std::min(left, layout_.per_node) : left);
      while (pes > 0 && !take_exactly(*node, pes)) pes = layout_.per_node > 0 ? 0 : pes / 2;
      if (pes == 0) return false;
      left -= pes;
    }
    return left == 0;
  }

  void number_by_cell() {
    std::ranges::sort(steps_, {}, [](const Step& step) { return step.portion.cell; });
  }

  Portions portions() const {
    Portions portions;
    portions.reserve(steps_.size());
    for (const Step& step : steps_) portions.push_back(step.portion);
    return portions;
  }

  static constexpr unsigned kUnmeasured = 1U << 30;

  std::span<const Cell> cells_;
  Layout layout_;
  std::vector<unsigned> units_;
  std::vector<Bytes>& pools_;
  std::vector<unsigned> pes_in_numa_;
  unsigned numa_used_ = 0;
  std::vector<Step> steps_;
};

// The part with the least choice goes first, so that an easier one does not take its room.
std::vector<unsigned> hardest_first(std::span<const Need> needs) {
  std::vector<unsigned> sequence(needs.size());
  std::iota(sequence.begin(), sequence.end(), 0);
  if (needs.size() == 1 || needs.front().layout.accelerated) return sequence;
  std::ranges::sort(sequence, {}, [&](unsigned part) {
    const auto& [layout, units] = needs[part];
    const unsigned lump = layout.depth * std::max({layout.per_node, layout.per_numa, 1U});
    return std::tuple(std::accumulate(units.begin(), units.end(), 0U), ~lump, ~layout.local_memory,
                      part);
  });
  return sequence;
}

}  // namespace

std::optional<Allotment> allot(std::span<const Cell> cells, std::span<const Need> needs,
                               const std::vector<Bytes>& pools, const Ranker& ranker) {
  Allotment allotment{std::vector<Portions>(needs.size()), hardest_first(needs)};
  std::vector<Bytes> pools_left = pools;
  std::optional<Nid> last_node;
  for (const unsigned part : allotment.sequence) {
    if (needs[part].layout.pes == 0) continue;
    std::vector<unsigned> units = needs[part].units;
    for (const Portions& given : allotment.portions) {
      for (const Portion& portion : given)
        units[portion.cell] -= std::min(units[portion.cell], portion.units);
    }
    auto portions =
        Filler(cells, needs[part].layout, std::move(units), pools_left).fill(ranker, last_node);
    if (!portions) return std::nullopt;
    last_node = cells[portions->back().cell].nid;
    allotment.portions[part] = std::move(*portions);
  }
  return allotment;
}

}  // namespace psched::gang
