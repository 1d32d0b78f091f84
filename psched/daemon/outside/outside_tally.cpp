#include "psched/daemon/outside/outside_tally.h"

#include <algorithm>
#include <utility>

namespace psched::daemon {
namespace {

Duration own_time(const kernel::ProcessStat& stat) {
  return stat.cpu_time - stat.children_cpu_time;
}

void take_off(BusyProcess& process, Duration& credit) {
  const Duration taken = std::min(process.by_children, credit);
  process.by_children -= taken;
  process.used -= taken;
  credit -= taken;
}

}  // namespace

OutsideTally::Processes OutsideTally::classify(const ProcessScan& scan,
                                               const std::set<pid_t>& ours) {
  Processes all;
  std::unordered_multimap<pid_t, pid_t> children;
  for (const ProcessSample& sample : scan.processes) {
    all[sample.stat.id.pid] = {sample.stat};
    children.emplace(sample.stat.parent, sample.stat.id.pid);
  }
  for (std::vector<pid_t> left(ours.begin(), ours.end()); !left.empty();) {
    const auto found = all.find(left.back());
    left.pop_back();
    if (found == all.end() || std::exchange(found->second.ours, true)) continue;
    const auto [first, last] = children.equal_range(found->first);
    std::for_each(first, last, [&](const auto& child) { left.push_back(child.second); });
  }
  return all;
}

// By surviving ancestor: the time of the processes that have gone, as far as it has been counted.
std::unordered_map<pid_t, Duration> OutsideTally::counted_before(const Processes& now) const {
  const auto lives = [&](const Seen& seen) {
    const auto same = now.find(seen.stat.id.pid);
    return same != now.end() && same->second.stat.id == seen.stat.id;
  };
  std::unordered_map<pid_t, Duration> counted;
  for (const auto& [pid, gone] : last_) {
    if (gone.ours || lives(gone)) continue;
    auto heir = last_.find(gone.stat.parent);
    for (std::size_t depth = 0; depth < kernel::kMostAncestors; ++depth) {
      if (heir == last_.end() || lives(heir->second)) break;
      heir = last_.find(heir->second.stat.parent);
    }
    if (heir != last_.end()) counted[heir->first] += gone.stat.cpu_time;
  }
  return counted;
}

// From their owners' processes first. Through sudo, another user's may have waited for an aprun.
void OutsideTally::deduct_applications(std::vector<BusyProcess>& busy) {
  for (BusyProcess& process : busy) take_off(process, ended_[process.sample.uid]);
  Duration rest{};
  for (const auto& [uid, cpu_time] : std::exchange(ended_, {})) rest += cpu_time;
  for (BusyProcess& process : busy) {
    take_off(process, left_over_);
    take_off(process, rest);
  }
  left_over_ = rest;
}

std::vector<BusyProcess> OutsideTally::add(const ProcessScan& scan, const std::set<pid_t>& ours) {
  Processes now = classify(scan, ours);
  std::unordered_map<pid_t, Duration> counted = counted_before(now);
  const Processes before = std::exchange(last_, std::move(now));
  const std::optional<Time> since = std::exchange(last_taken_, scan.taken);
  std::vector<BusyProcess> busy;
  for (const ProcessSample& sample : scan.processes) {
    const kernel::ProcessStat& stat = sample.stat;
    if (!since || last_.at(stat.id.pid).ours || !managed_.contains(stat.last_cpu)) continue;
    const auto seen = before.find(stat.id.pid);
    const Seen old =
        seen != before.end() && seen->second.stat.id == stat.id ? seen->second : Seen{};
    const Duration inherited = stat.children_cpu_time - old.stat.children_cpu_time -
                               counted[stat.id.pid] - old.uncollected;
    const Duration by_children = std::max(inherited, Duration());
    last_.at(stat.id.pid).uncollected = by_children - inherited;
    const Duration used = own_time(stat) - own_time(old.stat) + by_children;
    if (old.ours || used <= Duration()) continue;
    busy.push_back({.sample = sample,
                    .used = used,
                    .by_children = by_children,
                    .never_idle = stat.state == 'R' && old.stat.state == 'R'});
  }
  deduct_applications(busy);
  std::erase_if(busy, [](const BusyProcess& process) { return process.used == Duration(); });
  for (BusyProcess& process : busy)
    process.load = to_seconds(process.used) / to_seconds(scan.taken - since.value_or(Time()));
  return busy;
}

}  // namespace psched::daemon
