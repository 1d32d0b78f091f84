#include "kernel_iface/apteam.h"

#include <algorithm>
#include <set>
#include <system_error>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::kernel {
namespace {

std::vector<Cgroup> groups_of(const ApteamRecord& record) {
  std::vector<Cgroup> groups;
  if (!record.freezer.empty()) groups.emplace_back(record.freezer);
  if (!record.cpuset.empty() && record.cpuset != record.freezer) groups.emplace_back(record.cpuset);
  if (!record.cpu.empty() && record.cpu != record.freezer) groups.emplace_back(record.cpu);
  return groups;
}

bool remove_groups(const ApteamRecord& record) {
  bool gone = true;
  for (const Cgroup& group : groups_of(record)) gone = group.remove() && gone;
  // It stays while another apteam of the same origin is in it.
  if (gone && !record.carried.empty()) Cgroup(record.freezer).parent().remove();
  return gone;
}

bool is_member(const Cgroup& group, pid_t pid) {
  return std::ranges::count(group.members(), pid) > 0;
}

// A cgroup takes a bare pid. If the process is still there afterwards, the pid was its own;
// otherwise a stranger with the same pid may have been moved, and is put back out.
// Returns whether it was still there.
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

// Before Linux 6.2, entering a cpuset makes a thread forget its own affinity.
void admit_as_bound(const ApteamRecord& record, ProcessId process) {
  std::map<pid_t, CpuSet> pins;
  for (const pid_t thread : threads_of(process.pid)) pins[thread] = affinity(thread);
  if (!admit(record, process)) return;
  for (const auto& [thread, cpus] : pins) {
    if (affinity(thread) != cpus) set_affinity(thread, cpus);
  }
}

// One that an aprun inside this apteam has started.
bool is_in_another_apteam(const ApteamRecord& record, pid_t pid) {
  const Cgroup above = Cgroup(record.freezer).parent();
  const std::string tree = (record.carried.empty() ? above : above.parent()).name();
  const std::string groups = try_read_file(fmt::format("/proc/{}/cgroup", pid)).value_or("");
  return groups.find(tree + "/app") != std::string::npos ||
         groups.find(tree + "/from-") != std::string::npos;
}

// Moves in the processes whose parents are members. Returns whether there were any.
bool admit_children(const ApteamRecord& record) {
  const std::vector<pid_t> listed = Cgroup(record.freezer).members();
  std::set<pid_t> members(listed.begin(), listed.end());
  for (const ProcessId root : record.roots) {
    if (!members.contains(root.pid)) continue;
    for (const pid_t pid : descendants(root.pid)) {
      const auto stat = members.contains(pid) ? std::nullopt : stat_process(pid);
      if (!stat || stat->state == 'Z' || !members.contains(stat->parent)) continue;
      if (is_in_another_apteam(record, pid)) continue;
      admit_as_bound(record, stat->id);
      members.insert(pid);
    }
  }
  return members.size() > listed.size();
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
         is_its_group(cpu) && (kind == BackendKind::signals || !freezer.empty());
}

void release_group(const Cgroup& group) {
  CpuControl(group).set_weight(CpuControl::kDefaultWeight);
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
  for (const ProcessId root : record.roots) {
    if (record.joins_late || admit(record, root)) continue;
    throw Error("process {} ended before it could be started", root.pid);
  }
  return std::make_shared<Apteam>(record);
}

Apteam::Apteam(ApteamRecord record) : record_(std::move(record)), freezer_(open_freezer(record_)) {}

Apteam::Apteam(ApteamRecord record, std::unique_ptr<Freezer> freezer)
    : record_(std::move(record)), freezer_(std::move(freezer)) {}

std::optional<MemoryControl> Apteam::memory() const {
  if (record_.memory.empty()) return std::nullopt;
  return MemoryControl(Cgroup(record_.memory));
}

std::optional<CpuControl> Apteam::cpu() const {
  if (record_.cpu.empty()) return std::nullopt;
  return CpuControl(Cgroup(record_.cpu));
}

// Each round catches what was forked during the one before. A process that outruns them all has
// gained nothing that it would not have had by starting without aprun.
void Apteam::join() const {
  constexpr int kMostRounds = 16;
  if (!record_.joins_late || !Cgroup(record_.freezer).exists()) return;
  for (const ProcessId root : record_.roots) admit(record_, root);
  for (int round = 0; round < kMostRounds && admit_children(record_); ++round) continue;
}

void Apteam::release() const {
  if (const auto control = cpu()) control->set_weight(CpuControl::kDefaultWeight);
  freezer_->thaw();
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
    bool in_step = false;
    for (auto left = stats.size(); left > 0 && !numbers.contains(ancestor); --left) {
      const auto next = stats.find(ancestor);
      if (next == stats.end()) break;
      in_step |= ancestor != pid && next->second.name == kShepherdName;
      ancestor = next->second.parent;
    }
    const auto pe = numbers.find(ancestor);
    found.push_back(pe == numbers.end() ? Member{stat} : Member{stat, pe->second, in_step});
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
  join();
  if (!freezer_->processes().empty()) {
    // It needs CPU time in order to die.
    if (const auto control = cpu()) control->set_weight(CpuControl::kDefaultWeight);
    freezer_->kill();
    if (!freezer_->processes().empty()) return false;
  }
  return remove_groups(record_);
}

}  // namespace psched::kernel
