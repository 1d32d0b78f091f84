#include "kernel_iface/apteam.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::kernel {
namespace {

std::vector<Cgroup> groups_of(const ApteamRecord& record) {
  std::vector<Cgroup> groups;
  if (!record.freezer.empty()) groups.emplace_back(record.freezer);
  if (!record.cpuset.empty() && record.cpuset != record.freezer) groups.emplace_back(record.cpuset);
  return groups;
}

bool remove_groups(const ApteamRecord& record) {
  bool gone = true;
  for (const Cgroup& group : groups_of(record)) gone = group.remove() && gone;
  // It stays while another apteam of the same origin is in it.
  if (gone && !record.carried.empty()) Cgroup(record.freezer).parent().remove();
  return gone;
}

// A cgroup takes a bare pid. If the process is still there afterwards, the pid was its own;
// otherwise a stranger with the same pid may have been moved, and is put back out.
void admit_root(std::vector<Cgroup> groups, ProcessId root) {
  std::erase_if(groups, [&](const Cgroup& group) {
    return std::ranges::count(group.members(), root.pid) > 0;
  });
  if (groups.empty()) return;
  const auto process = Process::open(root);
  if (process) {
    for (const Cgroup& group : groups) group.admit(root.pid);
    if (!process->ended()) return;
    for (const Cgroup& group : groups) {
      for (const pid_t pid : group.members()) {
        for (Cgroup up = group.parent(); pid == root.pid && up.exists(); up = up.parent()) {
          if (up.try_write("cgroup.procs", std::to_string(pid))) break;
        }
      }
    }
  }
  throw Error("process {} ended before it could be started", root.pid);
}

std::unique_ptr<Freezer> open_freezer(const ApteamRecord& record) {
  const Cgroup group(record.freezer);
  if (record.kind == BackendKind::signals || !group.exists()) {
    return Freezer::signals(record.roots, record.shepherd);
  }
  return record.kind == BackendKind::cgroup2 ? Freezer::cgroup2(group) : Freezer::cgroup1(group);
}

}  // namespace

std::string ApteamRecord::unified_group() const {
  return kind == BackendKind::cgroup2 ? freezer : "";
}

std::vector<std::string> ApteamRecord::legacy_groups() const {
  std::vector<std::string> paths;
  for (const Cgroup& group : groups_of(*this)) {
    if (group.path() != unified_group()) paths.push_back(group.path());
  }
  return paths;
}

bool ApteamRecord::is_well_formed(const std::string& name) const {
  const auto is_its_group = [&](const std::string& path) {
    return path.empty() || (path.starts_with('/') && Cgroup(path).name() == name);
  };
  return std::ranges::all_of(roots, [](ProcessId root) { return root.pid > 1; }) &&
         is_its_group(freezer) && is_its_group(cpuset) && is_its_group(memory) &&
         (kind == BackendKind::signals || !freezer.empty());
}

void thaw_group(const Cgroup& group) {
  if (group.has("cgroup.freeze")) Freezer::cgroup2(group)->thaw();
  if (group.has("freezer.state")) Freezer::cgroup1(group)->thaw();
}

void inherit_cpuset(const Cgroup& group) {
  for (const char* file : {"cpuset.cpus", "cpuset.mems"}) {
    group.write(file, group.parent().read(file));
  }
}

bool delegate(const Cgroup& group, const std::vector<std::string>& controllers) {
  const std::string offered = group.read("cgroup.controllers");
  const std::string enabled = group.read("cgroup.subtree_control");
  std::string wanted;
  for (const std::string& name : controllers) {
    if (std::ranges::count(split_blanks(offered), name) >
        std::ranges::count(split_blanks(enabled), name)) {
      wanted += fmt::format("+{} ", name);
    }
  }
  return wanted.empty() || group.try_write("cgroup.subtree_control", wanted);
}

void Apteam::prepare(const ApteamRecord& record, const Confinement& confinement) {
  if (!record.carried.empty()) {
    const Cgroup origin = Cgroup(record.freezer).parent();
    origin.make();
    for (const auto& [file, value] : record.carried) origin.write(file, value);
    delegate(origin, {"cpuset", "memory"});
  }
  for (const Cgroup& group : groups_of(record)) group.make();
  if (!record.cpuset.empty()) {
    const Cgroup cpuset(record.cpuset);
    if (record.cpuset != record.freezer) inherit_cpuset(cpuset);
    if (!confinement.cpus.empty()) cpuset.write("cpuset.cpus", format_ids(confinement.cpus));
    if (!confinement.numa.empty()) cpuset.write("cpuset.mems", format_ids(confinement.numa));
  }
  if (!record.memory.empty() && confinement.memory) {
    MemoryControl(Cgroup(record.memory)).limit(*confinement.memory);
  }
}

std::shared_ptr<Apteam> Apteam::gather(const ApteamRecord& record) {
  for (const ProcessId root : record.roots) admit_root(groups_of(record), root);
  return std::make_shared<Apteam>(record);
}

Apteam::Apteam(ApteamRecord record) : record_(std::move(record)), freezer_(open_freezer(record_)) {}

Apteam::Apteam(ApteamRecord record, std::unique_ptr<Freezer> freezer)
    : record_(std::move(record)), freezer_(std::move(freezer)) {}

std::optional<MemoryControl> Apteam::memory() const {
  if (record_.memory.empty()) return std::nullopt;
  return MemoryControl(Cgroup(record_.memory));
}

std::vector<Member> Apteam::members(const std::vector<pid_t>& pes) const {
  std::map<pid_t, ProcessStat> stats;
  for (const pid_t pid : freezer_->processes()) {
    if (const auto stat = stat_process(pid)) stats.emplace(pid, *stat);
  }
  std::map<pid_t, unsigned> numbers;
  for (unsigned pe = 0; pe < pes.size(); ++pe) numbers.emplace(pes[pe], pe);

  std::vector<Member> found;
  for (const auto& [pid, stat] : stats) {
    // The count bounds a cycle, which pids reused while we read could make.
    pid_t ancestor = pid;
    for (auto left = stats.size(); left > 0 && !numbers.contains(ancestor); --left) {
      const auto next = stats.find(ancestor);
      if (next == stats.end()) break;
      ancestor = next->second.parent;
    }
    const auto pe = numbers.find(ancestor);
    found.push_back({stat, pe == numbers.end() ? std::nullopt : std::optional(pe->second)});
  }
  return found;
}

bool Apteam::any_thread_runnable() const {
  for (const pid_t pid : freezer_->processes()) {
    for (const pid_t thread : threads_of(pid)) {
      if (const auto stat = stat_process(thread); stat && stat->state == 'R') return true;
    }
  }
  return false;
}

void Apteam::confine(const CpuSet& cpus) const {
  if (can_be_confined()) Cgroup(record_.cpuset).write("cpuset.cpus", format_ids(cpus));
}

void Apteam::confine(const NumaSet& numa) const {
  if (can_be_confined()) Cgroup(record_.cpuset).write("cpuset.mems", format_ids(numa));
}

bool Apteam::destroy() const {
  if (!freezer_->processes().empty()) {
    freezer_->kill();
    if (!freezer_->processes().empty()) return false;
  }
  return remove_groups(record_);
}

}  // namespace psched::kernel
