#include "psched/daemon/monitor/memory_gauge.h"

#include <algorithm>
#include <numeric>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/usage.h"
#include "migrate/mover.h"

namespace psched::daemon {
namespace {

// A forked child's pages are counted again in its own resident size, so a sum that passes the
// limit is checked the costly way.
Bytes resident_of_pe(const std::vector<pid_t>& processes, Bytes sum) {
  if (processes.size() == 1) return sum;
  Bytes exact = 0;
  for (const pid_t pid : processes) exact += kernel::proportional_memory(pid).resident;
  return exact;
}

// Zero for none. Until its PEs are named, all its processes count as PE 0 and share the claims.
Bytes claim_of(const MonitoredGang& target, unsigned pe) {
  const std::vector<Bytes>& claims = target.claims;
  if (!target.pids.empty()) return pe < claims.size() ? claims[pe] : 0;
  if (std::ranges::count(claims, 0) > 0) return 0;
  return std::accumulate(claims.begin(), claims.end(), Bytes{0});
}

// What a shepherd may have resident for its own work. Any more counts as PE 0's.
Bytes shepherd_allowance(const MonitoredGang& target) {
  return 16 * kMiB + 16 * kKiB * target.claims.size();
}

std::string violation_by_process(const MonitoredGang& target, const kernel::Member& member,
                                 Bytes resident) {
  const unsigned pe = member.pe.value_or(0);
  for (const auto* limit : {&target.resident_limit, &target.limits.virtual_memory}) {
    if (!*limit || resident <= (*limit)->value) continue;
    return fmt::format("a process of PE {} has {} resident, which is past its memory limit, {}", pe,
                       describe_size(resident), (*limit)->name);
  }
  // The kernel ends a process one second past the limit, if that was set.
  constexpr std::uint64_t kSlackSeconds = 2;
  const auto seconds = static_cast<std::uint64_t>(
      (member.stat.cpu_time - member.stat.children_cpu_time) / std::chrono::seconds(1));
  const auto& limit = target.limits.cpu_time;
  if (!limit || seconds < kSlackSeconds || seconds - kSlackSeconds < limit->value) return {};
  return fmt::format("a process of PE {} has used {} s of CPU time, which is past its limit, {}",
                     pe, seconds, limit->name);
}

std::string find_violation(const MonitoredGang& target,
                           const std::vector<kernel::Member>& members) {
  const kernel::ApteamRecord& record = target.gang->team().record();
  std::map<unsigned, std::pair<std::vector<pid_t>, Bytes>> by_pe;
  for (const kernel::Member& member : members) {
    Bytes resident = member.stat.resident;
    if (record.is_shepherd(member.stat.id))
      resident -= std::min(resident, shepherd_allowance(target));
    if (auto violation = violation_by_process(target, member, resident); !violation.empty())
      return violation;
    if (resident == 0) continue;
    by_pe[member.pe.value_or(0)].first.push_back(member.stat.id.pid);
    by_pe[member.pe.value_or(0)].second += resident;
  }
  for (const auto& [pe, use] : by_pe) {
    const Bytes claim = claim_of(target, pe);
    if (claim == 0 || use.second <= claim) continue;
    if (const Bytes resident = resident_of_pe(use.first, use.second); resident > claim) {
      return fmt::format("PE {} has {} resident, which is past its memory limit, -m {}; raise -m",
                         pe, describe_size(resident), format_size(claim));
    }
  }
  return {};
}

}  // namespace

bool MonitoredGang::limited() const {
  return resident_limit || std::ranges::any_of(claims, [](Bytes claim) { return claim > 0; });
}

MemoryReading MemoryGauge::read(const MonitoredGang& target, bool several_numa_nodes, Time now) {
  const std::vector<kernel::Member> members = target.gang->team().members(target.pids);
  gang::MemoryUse at_home;
  Bytes counted = 0;
  Bytes resident = 0;
  for (const kernel::Member& member : members) {
    const Bytes held = kernel::held_memory(member.stat.id.pid);
    const std::size_t pe = std::min<std::size_t>(member.pe.value_or(0), target.places.size() - 1);
    at_home[target.places[pe].numa] += held;
    counted += held;
    resident += member.stat.resident;
  }
  if (now >= next_survey_) {
    survey(target, members, counted, several_numa_nodes);
    const Time done = kernel::now();
    next_survey_ = done + std::max<Duration>(std::chrono::seconds(1), (done - now) * 200);
  }

  const auto part = [](Bytes whole, double share) {
    return static_cast<Bytes>(static_cast<double>(whole) * share);
  };
  MemoryReading reading{.resident = part(resident, once_counted_),
                        .local_share = local_share_,
                        .migrations = target.migrations,
                        .violation = find_violation(target, members)};
  for (const auto& [node, share] : spread_)
    reading.use[node] = part(counted, share * once_counted_);
  if (spread_.empty()) {
    for (const auto& [node, held] : at_home) reading.use[node] = part(held, once_counted_);
  }
  return reading;
}

void MemoryGauge::survey(const MonitoredGang& target, const std::vector<kernel::Member>& members,
                         Bytes counted, bool several_numa_nodes) {
  // One process beside the shepherd shares with nobody, and a small application hardly matters.
  Bytes exact = 0;
  if (members.size() > 2 && counted > 64 * kMiB) {
    for (const auto& member : members)
      exact += kernel::proportional_memory(member.stat.id.pid).held;
  }
  once_counted_ =
      exact == 0 ? 1 : std::min(1.0, static_cast<double>(exact) / static_cast<double>(counted));

  if (!several_numa_nodes) return;
  const auto found = migrate::locate_memory(target.gang->team(), target.pids, target.places);
  local_share_ = found.local_share();
  double total = 0;
  for (const auto& [node, size] : found.on_node) total += static_cast<double>(size);
  spread_.clear();
  // What has been paged out belongs on its home nodes, not where the few pages left happen to be.
  if (total < static_cast<double>(counted) * once_counted_ / 2) return;
  for (const auto& [node, size] : found.on_node) spread_[node] = static_cast<double>(size) / total;
}

}  // namespace psched::daemon
