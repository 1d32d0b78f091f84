#include "kernel_iface/apteam.h"

#include <algorithm>
#include <map>
#include <set>
#include <system_error>

#include "config/error.h"
#include "config/spelling.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/mirrors.h"

namespace psched::kernel {
namespace {

// Those that are its alone.
std::vector<Cgroup> own_groups(const ApteamRecord& record) {
  std::vector<Cgroup> groups;
  if (!record.freezer.empty()) groups.emplace_back(record.freezer);
  if (!record.cpuset.empty() && record.cpuset != record.freezer) groups.emplace_back(record.cpuset);
  if (!record.cpu.empty() && record.cpu != record.freezer) groups.emplace_back(record.cpu);
  return groups;
}

// Those that its processes are in.
std::vector<Cgroup> groups_of(const ApteamRecord& record) {
  std::vector<Cgroup> groups = own_groups(record);
  std::map<std::string, std::string> innermost;
  for (const Mirror& mirror : record.mirrors) innermost[mirror.original.controller] = mirror.path;
  for (const auto& [controller, path] : innermost) {
    if (!controller.empty()) groups.emplace_back(path);
  }
  return groups;
}

bool remove_groups(const ApteamRecord& record) {
  bool gone = true;
  for (const Cgroup& group : own_groups(record)) gone = group.remove() && gone;
  if (!gone) return false;
  // The kernel keeps a mirror that another apteam is in.
  for (const Cgroup& group : groups_of(record)) {
    if (is_mirror(group)) group.remove();
    for (const Cgroup& mirror : mirrors_above(group)) mirror.remove();
  }
  return true;
}

// The slicer makes a mirror idle while all that it knows of in there are filling.
void wake_mirrors(const ApteamRecord& record) {
  for (const Cgroup& mirror : mirrors_above(Cgroup(record.cpu))) CpuControl(mirror).wake();
}

void reset_weights(const Cgroup& group) {
  CpuControl(group).set_weight(CpuControl::kDefaultWeight);
  for (const Cgroup& mirror : mirrors_above(group))
    CpuControl(mirror).set_weight(CpuControl::kDefaultWeight);
}

// Of the NUMA nodes that it wants, those that it may use, or else all that it may.
NumaSet allowed_numa(const ApteamRecord& record, const NumaSet& wanted) {
  if (record.numa.empty()) return wanted;
  return wanted.intersects(record.numa) ? wanted & record.numa : record.numa;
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
bool admit_as_bound(const ApteamRecord& record, ProcessId process) {
  std::map<pid_t, CpuSet> pins;
  for (const pid_t thread : threads_of(process.pid)) pins[thread] = affinity(thread);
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

// Parents come before their children.
std::vector<ProcessId> strays_of(const ApteamRecord& record) {
  std::vector<pid_t> unvisited = Cgroup(record.freezer).members();
  std::set<pid_t> ours(unvisited.begin(), unvisited.end());
  std::vector<ProcessId> strays;
  const auto add = [&](ProcessId stray) {
    strays.push_back(stray);
    ours.insert(stray.pid);
    unvisited.push_back(stray.pid);
  };
  for (const ProcessId root : record.roots) {
    const auto stat = ours.contains(root.pid) ? std::nullopt : stat_process(root.pid);
    if (stat && stat->id == root && !is_exiting(root.pid)) add(root);
  }
  if (unvisited.empty()) return strays;
  const ChildFinder finder;
  while (!unvisited.empty()) {
    const pid_t parent = unvisited.back();
    unvisited.pop_back();
    for (const pid_t child : finder.children_of(parent)) {
      const auto stat = ours.contains(child) ? std::nullopt : stat_process(child);
      if (stat && stat->parent == parent && !is_in_an_apteam(record, *stat) && !is_exiting(child))
        add(stat->id);
    }
  }
  return strays;
}

// Returns whether any was moved in.
bool admit_strays(const ApteamRecord& record) {
  bool any = false;
  for (const ProcessId stray : strays_of(record)) {
    try {
      any |= admit_as_bound(record, stray);
    } catch (const std::system_error&) {
      // Without root we cannot move one that sudo has taken away, and it must not stop the rest.
      if (record.joins_late && std::ranges::count(record.roots, stray) > 0) throw;
    }
  }
  return any;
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
  const auto is_named_as_mirror = [](const Mirror& each) { return is_mirror(Cgroup(each.path)); };
  return std::ranges::all_of(mirrors, is_named_as_mirror) &&
         std::ranges::all_of(roots, [](ProcessId root) { return root.pid > 1; }) &&
         is_its_group(freezer) && is_its_group(cpuset) && is_its_group(memory) &&
         is_its_group(cpu) && (kind == BackendKind::signals || !freezer.empty());
}

bool is_apteam(const Cgroup& group) {
  const std::string name = group.name();
  return name.starts_with("app") && leading_number(name.substr(3)) > 0;
}

void release_group(const Cgroup& group) {
  reset_weights(group);
  if (group.has("cgroup.freeze")) Freezer::cgroup2(group)->thaw();
  if (group.has("freezer.state")) Freezer::cgroup1(group)->thaw();
}

void inherit_cpuset(const Cgroup& group) {
  for (const char* file : {"cpuset.cpus", "cpuset.mems"}) {
    group.write(file, group.parent().read(file));
  }
}

void Apteam::prepare(const ApteamRecord& record, const Confinement& confinement) {
  for (const Cgroup& group : own_groups(record)) group.make();
  wake_mirrors(record);
  if (!record.cpuset.empty()) {
    const Cgroup cpuset(record.cpuset);
    if (record.cpuset != record.freezer) inherit_cpuset(cpuset);
    if (!confinement.cpus.empty()) cpuset.write("cpuset.cpus", format_ids(confinement.cpus));
    if (const NumaSet numa = allowed_numa(record, confinement.numa); !numa.empty())
      cpuset.write("cpuset.mems", format_ids(numa));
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

bool Apteam::has_groups() const {
  return record_.kind != BackendKind::signals && Cgroup(record_.freezer).exists();
}

bool Apteam::has_strays() const { return has_groups() && !strays_of(record_).empty(); }

// Each round catches what was forked during the one before. A process that outruns them all has
// gained nothing that it would not have had by starting without aprun.
void Apteam::join() const {
  constexpr int kMostRounds = 16;
  if (!has_groups()) return;
  for (int round = 0; round < kMostRounds && admit_strays(record_); ++round) continue;
}

void Apteam::release() const {
  if (!record_.cpu.empty()) reset_weights(Cgroup(record_.cpu));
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
  if (can_be_confined())
    Cgroup(record_.cpuset).write("cpuset.mems", format_ids(allowed_numa(record_, numa)));
}

bool Apteam::destroy() const {
  join();
  if (!freezer_->processes().empty()) {
    // It needs CPU time in order to die.
    if (const auto control = cpu()) control->set_weight(CpuControl::kDefaultWeight);
    wake_mirrors(record_);
    freezer_->kill();
    if (!freezer_->processes().empty()) return false;
  }
  return remove_groups(record_);
}

}  // namespace psched::kernel
