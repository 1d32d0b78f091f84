#include "psched/daemon/monitor/memory_gauge.h"

#include <algorithm>

#include "kernel_iface/clock.h"
#include "migrate/mover.h"

namespace psched::daemon {
namespace {

constexpr int kRestPerSurvey = 200;
constexpr int kRestPerRecount = 10;
constexpr Bytes kNoticeableGrowth = 4 * kMiB;

Bytes part_of(Bytes whole, double share) {
  return static_cast<Bytes>(static_cast<double>(whole) * share);
}

gang::MemoryUse divided(Bytes whole, const std::map<NumaId, double>& weights) {
  double sum = 0;
  for (const auto& [node, weight] : weights) sum += weight;
  gang::MemoryUse use;
  for (const auto& [node, weight] : weights) use[node] = part_of(whole, weight / sum);
  return use;
}

}  // namespace

bool MonitoredGang::limited() const {
  return resident_limit || !step_limits.empty() ||
         std::ranges::any_of(claims, [](Bytes claim) { return claim > 0; });
}

bool MonitoredGang::may_grow() const { return std::ranges::count(claims, 0) > 0; }

MemoryReading MemoryGauge::read(const MonitoredGang& target, bool several_numa_nodes,
                                bool is_urgent, Time now) {
  MemoryCount rough = MemoryCount::rough(target.gang->team().members(target.pids), files_);
  MemoryReading reading{.migrations = target.migrations};
  const bool has_grown = part_of(rough.total(), once_counted_) > peak_ + kNoticeableGrowth;
  const bool is_due = now >= next_survey_ || (has_grown && now >= next_affordable_);
  const std::optional<kernel::MemoryControl> control = target.gang->team().memory();
  // A child that copies its parent's pages grows, and its resident size does not show it.
  const bool is_in_doubt =
      target.may_grow() && !control && (is_urgent || rough.processes.size() != processes_counted_);
  const bool may_recount = now >= next_recount_ || target.gang->is_braked();
  if (is_due || (is_in_doubt && may_recount) || rough.breaks_limit(target)) {
    const MemoryCount exact = count_exactly(target, rough);
    reading.violation = exact.violation(target);
    reading.victim = exact.victim(target);
    next_recount_ = now + (kernel::now() - now) * kRestPerRecount;
  }

  std::map<NumaId, double> at_home{
      {target.places.front().numa, static_cast<double>(rough.in_files() + unseen_ + 1)}};
  for (const auto& [member, memory] : rough.processes) {
    const std::size_t pe = std::min<std::size_t>(member.pe.value_or(0), target.places.size() - 1);
    at_home[target.places[pe].numa] += static_cast<double>(memory.total()) * once_counted_;
    peak_ = std::max(peak_, memory.anonymous);
    reading.swapped += part_of(memory.swapped, once_counted_);
  }
  Bytes held = part_of(rough.total(), once_counted_) + unseen_;
  // The history keeps the largest of these, so an estimate may not pass what was really counted.
  reading.resident = std::min(held, peak_);
  // A child that is new has all its parent's pages in the estimate a second time.
  if (rough.processes.size() > processes_counted_) held = reading.resident;
  if (control) {
    // What a process took before it joined the group is not charged there.
    const Bytes charged = control->held();
    held = std::max(held, charged);
    reading.resident = std::max(reading.resident, charged);
    reading.swapped = control->only_in_swap();
  }

  if (is_due) {
    if (several_numa_nodes) locate(target, held);
    const Time done = kernel::now();
    next_affordable_ = done + (done - now) * kRestPerSurvey;
    next_survey_ = std::max<Time>(next_affordable_, done + std::chrono::seconds(1));
  }
  reading.use = divided(held, spread_.empty() ? at_home : spread_);
  reading.local_share = local_share_;
  return reading;
}

void MemoryGauge::start_afresh() {
  next_survey_ = {};
  spread_.clear();
  local_share_.reset();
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
  processes_counted_ = rough.processes.size();
  unseen_ = count_unseen(target, exact);
  peak_ = std::max(peak_, held + unseen_);
  return exact;
}

// Without the controller there are only the files that it has been seen to write. Those that its
// shepherd has were handed to it, and may be anybody's.
Bytes MemoryGauge::count_unseen(const MonitoredGang& target, const MemoryCount& exact) {
  const kernel::Apteam& team = target.gang->team();
  if (team.memory() || !target.may_grow()) return 0;
  kernel::WrittenFiles inherited;
  Bytes mapped = 0;
  for (const auto& [member, held] : exact.processes) {
    const bool is_shepherd = team.record().is_shepherd(member.stat.id);
    kernel::add_written_files(member.stat.id.pid, is_shepherd ? inherited : written_);
    mapped += held.shared;
  }
  for (const std::string& path : inherited) written_.erase(path);
  return std::max(kernel::size_of(written_), mapped) - mapped;
}

void MemoryGauge::locate(const MonitoredGang& target, Bytes held) {
  const auto found = migrate::locate_memory(target.gang->team(), target.pids, target.places);
  local_share_ = found.local_share();
  double total = 0;
  for (const auto& [node, size] : found.on_node) total += static_cast<double>(size);
  spread_.clear();
  // What has been paged out belongs on its home nodes, not where the few pages left happen to be.
  if (total <= static_cast<double>(held) / 2) return;
  for (const auto& [node, size] : found.on_node) spread_[node] = static_cast<double>(size);
}

}  // namespace psched::daemon
