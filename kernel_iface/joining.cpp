#include "kernel_iface/joining.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "kernel_iface/kernel_text.h"
#include "kernel_iface/mirrors.h"

namespace psched::kernel {
namespace {

bool is_member(const Cgroup& group, pid_t pid) {
  return std::ranges::count(group.members(), pid) > 0;
}

// Before Linux 6.2, entering a cpuset makes a thread forget its own affinity.
bool admit_as_bound(const ApteamRecord& record, ProcessId process) {
  const ThreadMasks pins = masks_of(process.pid);
  if (!admit(record, process)) return false;
  for (const auto& [thread, cpus] : pins) {
    if (affinity(thread) != cpus) set_affinity(thread, cpus);
  }
  return true;
}

// An aprun inside an apteam may start another, of this daemon's or of some other's.
bool is_in_an_apteam(const ApteamRecord& record, const ProcessStat& process) {
  const std::string listing = list_cgroups_of(process.id.pid);
  const auto group = listed_cgroup(listing, record.kind == BackendKind::cgroup1 ? "freezer" : "");
  if (!group) return true;
  const Cgroup own(record.freezer);
  const std::vector<Cgroup> mirrors = mirrors_above(own);
  const std::string tree = (mirrors.empty() ? own : mirrors.back()).parent().name();
  if (group->find(tree + '/') != std::string_view::npos) return true;
  return process.name == kShepherdName && is_apteam(Cgroup(std::string(*group)));
}

// The kernel stops listing a process in its group well before it is a zombie.
bool is_exiting(pid_t pid) {
  constexpr std::size_t kFlagsAfterName = 6;
  constexpr std::uint64_t kExiting = 4;
  const std::string stat = try_read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const auto fields = split_blanks(std::string_view(stat).substr(stat.rfind(')') + 1));
  return fields.size() <= kFlagsAfterName ||
         (leading_number(fields[kFlagsAfterName]) & kExiting) != 0;
}

}  // namespace

std::vector<Cgroup> groups_of(const ApteamRecord& record) {
  std::vector<Cgroup> groups;
  if (!record.freezer.empty()) groups.emplace_back(record.freezer);
  if (!record.cpuset.empty() && record.cpuset != record.freezer) groups.emplace_back(record.cpuset);
  if (!record.cpu.empty() && record.cpu != record.freezer) groups.emplace_back(record.cpu);
  std::map<std::string, std::string> innermost;
  for (const Mirror& mirror : record.mirrors) innermost[mirror.original.controller] = mirror.path;
  if (!record.devices.empty() && record.devices != record.freezer)
    innermost["devices"] = record.devices;
  for (const auto& [controller, path] : innermost) {
    if (!controller.empty()) groups.emplace_back(path);
  }
  return groups;
}

// A cgroup takes a bare pid. If the process is still there afterwards, the pid was its own;
// otherwise a stranger with the same pid may have been moved, and is put back out.
bool admit(const ApteamRecord& record, ProcessId root) {
  std::vector<Cgroup> groups = groups_of(record);
  std::erase_if(groups, [&](const Cgroup& group) { return is_member(group, root.pid); });
  if (groups.empty()) return true;
  const auto process = Process::open(root);
  if (!process) return false;
  for (const Cgroup& group : groups) {
    // A v1 CPU group may refuse a real-time process, which would not heed its weight anyway.
    const bool optional = group.path() == record.cpu && record.cpu != record.freezer;
    try {
      group.admit(root.pid);
    } catch (const std::system_error&) {
      if (!optional && !process->ended()) throw;
    }
  }
  if (!process->ended()) return true;
  for (const Cgroup& group : groups) {
    if (!is_member(group, root.pid) || !Process::open(root.pid)) continue;
    for (Cgroup up = group.parent(); up.exists(); up = up.parent()) {
      if (up.try_write("cgroup.procs", std::to_string(root.pid))) break;
    }
  }
  return false;
}

std::vector<ProcessId> strays_of(const ApteamRecord& record, Strays which) {
  std::vector<pid_t> unvisited = Cgroup(record.freezer).members();
  std::set<pid_t> ours(unvisited.begin(), unvisited.end());
  std::vector<ProcessId> strays;
  const auto add = [&](const ProcessStat& stray) {
    if (which == Strays::all || stray.name != "systemd-run") strays.push_back(stray.id);
    ours.insert(stray.id.pid);
    unvisited.push_back(stray.id.pid);
  };
  for (const ProcessId root : record.roots) {
    const auto stat = ours.contains(root.pid) ? std::nullopt : stat_process(root.pid);
    if (stat && stat->id == root && !is_exiting(root.pid)) add(*stat);
  }
  if (unvisited.empty()) return strays;
  const ChildFinder finder;
  while (!unvisited.empty()) {
    const pid_t parent = unvisited.back();
    unvisited.pop_back();
    for (const pid_t child : finder.children_of(parent)) {
      const auto stat = ours.contains(child) ? std::nullopt : stat_process(child);
      if (stat && stat->parent == parent && !is_in_an_apteam(record, *stat) && !is_exiting(child))
        add(*stat);
    }
  }
  return strays;
}

// Each round catches what was forked during the one before. A process that outruns them all has
// gained nothing that it would not have had by starting without aprun.
void admit_strays(const ApteamRecord& record, Strays which) {
  constexpr int kMostRounds = 16;
  bool any = true;
  for (int round = 0; round < kMostRounds && std::exchange(any, false); ++round) {
    for (const ProcessId stray : strays_of(record, which)) {
      try {
        any |= admit_as_bound(record, stray);
      } catch (const std::system_error&) {
        // Without root we cannot move one that sudo has taken away, and it must not stop the rest.
        if (record.joins_late && std::ranges::count(record.roots, stray) > 0) throw;
      }
    }
  }
}

}  // namespace psched::kernel
