#include "psched/daemon/monitor/memory_gauge.h"

#include <algorithm>

#include "kernel_iface/clock.h"
#include "migrate/mover.h"

namespace psched::daemon {
namespace {

constexpr int kRestPerSurvey = 200;
constexpr Bytes kNoticeableGrowth = 4 * kMiB;

Bytes part_of(Bytes whole, double share) {
  return static_cast<Bytes>(static_cast<double>(whole) * share);
}

}  // namespace

bool MonitoredGang::limited() const {
  return resident_limit || !step_limits.empty() ||
         std::ranges::any_of(claims, [](Bytes claim) { return claim > 0; });
}

MemoryReading MemoryGauge::read(const MonitoredGang& target, bool several_numa_nodes, Time now) {
  MemoryCount rough = MemoryCount::rough(target.gang->team().members(target.pids), files_);
  MemoryReading reading{.migrations = target.migrations};
  const bool has_grown = part_of(rough.total(), once_counted_) > peak_ + kNoticeableGrowth;
  const bool is_due = now >= next_survey_ || (has_grown && now >= next_affordable_);
  if (is_due || rough.breaks_limit(target)) {
    const MemoryCount exact = count_exactly(target, rough);
    reading.violation = exact.violation(target);
    reading.victim = exact.victim(target);
  }
  const Bytes held = part_of(rough.total(), once_counted_);
  if (is_due) {
    if (several_numa_nodes) locate(target, held);
    const Time done = kernel::now();
    next_affordable_ = done + (done - now) * kRestPerSurvey;
    next_survey_ = std::max<Time>(next_affordable_, done + std::chrono::seconds(1));
  }

  gang::MemoryUse at_home{{target.places.front().numa, rough.in_files()}};
  for (const auto& [member, memory] : rough.processes) {
    const std::size_t pe = std::min<std::size_t>(member.pe.value_or(0), target.places.size() - 1);
    at_home[target.places[pe].numa] += memory.total();
    peak_ = std::max(peak_, memory.anonymous);
  }
  for (const auto& [node, share] : spread_) reading.use[node] = part_of(held, share);
  if (spread_.empty()) {
    for (const auto& [node, size] : at_home) reading.use[node] = part_of(size, once_counted_);
  }
  // The history keeps the largest of these, so an estimate may not pass what was really counted.
  reading.resident = std::min(held + unseen_, peak_);
  reading.local_share = local_share_;
  return reading;
}

MemoryCount MemoryGauge::count_exactly(const MonitoredGang& target, MemoryCount& rough) {
  MemoryCount exact = rough.exact();
  // When a process ends in mid-count, its share of a page is counted again for those after it.
  if (exact.total() > peak_ + kNoticeableGrowth || exact.breaks_limit(target)) {
    if (MemoryCount again = rough.exact(); again.total() < exact.total()) exact = std::move(again);
  }
  rough.files = files_ = exact.files;
  const Bytes held = exact.total();
  once_counted_ = std::min(
      1.0, static_cast<double>(held) / static_cast<double>(std::max<Bytes>(rough.total(), 1)));
  const std::optional<kernel::MemoryControl> control = target.gang->team().memory();
  unseen_ = control ? std::max(control->held(), held) - held : 0;
  peak_ = std::max(peak_, held + unseen_);
  return exact;
}

void MemoryGauge::locate(const MonitoredGang& target, Bytes held) {
  const auto found = migrate::locate_memory(target.gang->team(), target.pids, target.places);
  local_share_ = found.local_share();
  double total = 0;
  for (const auto& [node, size] : found.on_node) total += static_cast<double>(size);
  spread_.clear();
  // What has been paged out belongs on its home nodes, not where the few pages left happen to be.
  if (total < static_cast<double>(held) / 2) return;
  for (const auto& [node, size] : found.on_node) spread_[node] = static_cast<double>(size) / total;
}

}  // namespace psched::daemon
