#include "psched/daemon/monitor/memory_count.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "config/spelling.h"

namespace psched::daemon {
namespace {

// What a shepherd may hold for its own work. Any more counts as PE 0's.
Bytes shepherd_allowance(const MonitoredGang& target) {
  return 16 * kMiB + 16 * kKiB * target.claims.size();
}

std::string violation_by_process(const MonitoredGang& target, const kernel::Member& member,
                                 Bytes held) {
  const unsigned pe = member.pe.value_or(0);
  for (const auto* limit : {&target.resident_limit, &target.limits.virtual_memory}) {
    if (!*limit || held <= (*limit)->value) continue;
    return fmt::format("a process of PE {} has {} resident, which is past its memory limit, {}", pe,
                       describe_size(held), (*limit)->name);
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

using Processes = std::vector<const MemoryCount::Process*>;

Processes beneath(kernel::ProcessId root, const std::vector<MemoryCount::Process>& all) {
  std::multimap<pid_t, const MemoryCount::Process*> by_parent;
  Processes found;
  for (const MemoryCount::Process& process : all) {
    process.member.stat.id == root ? found.push_back(&process)
                                   : void(by_parent.emplace(process.member.stat.parent, &process));
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = by_parent.extract(found[next]->member.stat.id.pid))
      found.push_back(child.mapped());
  }
  return found;
}

std::optional<Victim> largest_past(Bytes limit, const Processes& processes, Bytes besides = 0) {
  const auto size = [](const MemoryCount::Process* process) { return process->held.total(); };
  for (const MemoryCount::Process* process : processes) besides += size(process);
  if (besides <= limit || processes.empty()) return std::nullopt;
  return Victim{std::ranges::max(processes, {}, size)->member.stat, limit};
}

}  // namespace

MemoryCount MemoryCount::rough(const std::vector<kernel::Member>& members,
                               kernel::NamelessFiles files) {
  MemoryCount count{.files = std::move(files)};
  for (const kernel::Member& member : members)
    count.processes.push_back({member, kernel::held_memory(member.stat.id.pid)});
  return count;
}

MemoryCount MemoryCount::exact() const {
  MemoryCount count{processes};
  for (const Process& process : processes)
    kernel::add_nameless_files(process.member.stat.id.pid, count.files);
  // A lone PE that has no shared memory has no page in common with its shepherd either.
  const auto has_shared = [](const Process& process) { return process.held.shared > 0; };
  if (processes.size() <= 2 && std::ranges::none_of(processes, has_shared)) return count;
  for (auto& [member, held] : count.processes) {
    const pid_t pid = member.stat.id.pid;
    held = kernel::share_address_space(pid, member.stat.parent)
               ? kernel::HeldMemory{}
               : kernel::proportional_memory(pid, count.files);
  }
  return count;
}

Bytes MemoryCount::in_files() const {
  Bytes sum = 0;
  for (const auto& [file, size] : files) sum += size;
  return sum;
}

Bytes MemoryCount::total() const {
  Bytes sum = in_files();
  for (const Process& process : processes) sum += process.held.total();
  return sum;
}

// Shared memory is no one PE's, so it counts against the sum of their claims where all have one.
std::string MemoryCount::violation(const MonitoredGang& target) const {
  const std::vector<Bytes>& claims = target.claims;
  const bool all_claim = !claims.empty() && std::ranges::count(claims, 0) == 0;
  std::map<unsigned, Bytes> by_pe;
  Bytes by_all = in_files();
  for (auto [member, held] : processes) {
    if (target.gang->team().record().is_shepherd(member.stat.id))
      held.anonymous -= std::min(held.anonymous, shepherd_allowance(target));
    if (auto sentence = violation_by_process(target, member, held.total()); !sentence.empty())
      return sentence;
    by_pe[member.pe.value_or(0)] += all_claim ? held.anonymous : held.total();
    by_all += held.total();
  }
  if (target.pools_claims) return {};
  // Until its PEs are named, only the sum can be judged.
  for (const auto& [pe, held] : by_pe) {
    const Bytes claim = !target.pids.empty() && pe < claims.size() ? claims[pe] : 0;
    if (claim == 0 || held <= claim) continue;
    return fmt::format("PE {} has {} resident, which is past its memory limit, -m {}; raise -m", pe,
                       describe_size(held), format_size(claim));
  }
  if (!all_claim || by_all <= std::reduce(claims.begin(), claims.end())) return {};
  return fmt::format("it has {} resident in all, which is past its memory limit, -m {}; raise -m",
                     describe_size(by_all), format_size(claims.front()));
}

std::optional<Victim> MemoryCount::victim(const MonitoredGang& target) const {
  for (const auto& [step, root, limit] : target.step_limits) {
    if (auto found = largest_past(limit, beneath(root, processes)))
      return Victim{found->process, limit, step};
  }
  const Bytes limit = std::reduce(target.claims.begin(), target.claims.end());
  if (!target.pools_claims || limit == 0) return std::nullopt;
  Processes mortal;
  Bytes besides = in_files();
  for (const Process& process : processes) {
    const Bytes held = process.held.total();
    if (target.gang->team().record().is_shepherd(process.member.stat.id)) {
      besides += held - std::min(held, shepherd_allowance(target));
    } else {
      mortal.push_back(&process);
    }
  }
  return largest_past(limit, mortal, besides);
}

}  // namespace psched::daemon
