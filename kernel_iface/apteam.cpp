#include "kernel_iface/apteam.h"

#include <algorithm>
#include <map>

#include "config/error.h"
#include "config/spelling.h"
#include "kernel_iface/joining.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/mirrors.h"
#include "kernel_iface/outside_freezer.h"

namespace psched::kernel {
namespace {

// Those that are its alone. v1 limits I/O only for a group's direct members, so there it joins the
// mirror itself. An empty group beneath that keeps it from being removed before the join.
std::vector<Cgroup> own_groups(const ApteamRecord& record) {
  std::vector<Cgroup> groups = groups_of(record);
  for (Cgroup& group : groups) {
    if (is_mirror(group)) group = group.child(Cgroup(record.freezer).name());
  }
  return groups;
}

bool remove_groups(const ApteamRecord& record) {
  bool gone = true;
  for (const Cgroup& group : own_groups(record)) {
    gone = group.remove() && gone;
    // The kernel keeps a mirror that another apteam is in.
    for (const Cgroup& mirror : mirrors_above(group)) mirror.remove();
  }
  return gone;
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

std::unique_ptr<Freezer> open_freezer(const ApteamRecord& record) {
  const Cgroup group(record.freezer);
  // Without its group it is no longer ours, and a signal would show in its shell.
  if (record.found && !group.exists()) return Freezer::signals({}, false);
  if (record.kind == BackendKind::signals || !group.exists()) {
    std::vector<ProcessId> forebears = record.roots;
    forebears.insert(forebears.end(), record.guests.begin(), record.guests.end());
    return Freezer::signals(forebears, record.shepherd);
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
    const std::string own = Cgroup(path).name();
    return path.empty() ||
           (path.starts_with('/') && (found ? own.ends_with('.' + name) : own == name));
  };
  const auto is_named_as_mirror = [](const Mirror& each) { return is_mirror(Cgroup(each.path)); };
  const auto is_init = [](ProcessId process) { return process.pid <= 1; };
  return std::ranges::all_of(mirrors, is_named_as_mirror) && std::ranges::none_of(roots, is_init) &&
         std::ranges::none_of(guests, is_init) && is_its_group(freezer) && is_its_group(cpuset) &&
         is_its_group(memory) && is_its_group(cpu) && is_its_group(devices) &&
         (kind == BackendKind::signals || !freezer.empty());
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
  const bool has_legacy_filter = !record.devices.empty() && record.devices != record.freezer;
  // That hierarchy's tree is made when it is first needed.
  if (has_legacy_filter) Cgroup(record.devices).parent().make();
  for (const Cgroup& group : own_groups(record)) group.make();
  if (has_legacy_filter) record.filter.write_to(Cgroup(record.devices));
  if (!has_legacy_filter && !record.devices.empty())
    record.filter.attach_to(Cgroup(record.devices));
  wake_mirrors(record);
  if (!record.cpuset.empty()) {
    const Cgroup cpuset(record.cpuset);
    if (record.cpuset != record.freezer) inherit_cpuset(cpuset);
    if (!confinement.cpus.empty()) cpuset.write("cpuset.cpus", format_ids(confinement.cpus));
    if (const NumaSet numa = allowed_numa(record, confinement.numa); !numa.empty())
      cpuset.write("cpuset.mems", format_ids(numa));
  }
  if (!record.memory.empty() && confinement.memory) {
    MemoryControl(Cgroup(record.memory)).limit(*confinement.memory, confinement.dies_whole);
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

bool Apteam::killed_at_memory_limit() const {
  const std::optional<MemoryControl> control = memory();
  return control && control->killed_at_limit();
}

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

bool Apteam::has_strays() const {
  return has_groups() && !record_.found && !strays_of(record_, Strays::settled).empty();
}

void Apteam::join() const {
  if (has_groups() && !record_.found) admit_strays(record_, Strays::settled);
}

void Apteam::take_guest(ProcessId guest) const {
  if (has_groups() && !admit(record_, guest)) throw Error("process {} has ended", guest.pid);
  freezer_->add_member(guest);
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
  if (record_.found) return dissolve(Cgroup(record_.freezer), record_.found);
  if (has_groups()) admit_strays(record_, Strays::all);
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
