#include "kernel_iface/backend.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "config/error.h"
#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/realtime.h"
#include "kernel_iface/self_process.h"
#include "kernel_iface/thread_counters.h"

namespace psched::kernel {
namespace {

// cpu is asked for apart from these, since a real-time thread can make the kernel refuse it.
const std::vector<std::string_view>& wanted_controllers() {
  static const std::vector<std::string_view> names{"cpuset", "io", "memory", "pids"};
  return names;
}

// Parents come before their children.
std::vector<Cgroup> descendants_of(const Cgroup& top) {
  std::vector<Cgroup> groups = top.children();
  for (std::size_t next = 0; next < groups.size(); ++next) {
    const std::vector<Cgroup> children = groups[next].children();
    groups.insert(groups.end(), children.begin(), children.end());
  }
  return groups;
}

void remove_tree(const Cgroup& top) {
  const std::vector<Cgroup> groups = descendants_of(top);
  std::for_each(groups.rbegin(), groups.rend(), [](const Cgroup& group) { group.remove(); });
  top.remove();
}

void move_members(const Cgroup& from, const Cgroup& to) {
  for (const pid_t pid : from.members()) to.try_write("cgroup.procs", std::to_string(pid));
}

// Such a group must delegate nothing. The kernel would let it delegate cpu, and then admit no
// process to its children. The root group, which has no type, is exempt.
bool has_own_members(const Cgroup& group) {
  return !group.members().empty() && group.has("cgroup.type");
}

// A child that does nothing, for as long as this object lives.
class IdleChild {
 public:
  IdleChild() : pid_(fork()) {
    if (pid_ < 0) throw_errno("cannot fork");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_all_except({});
    pause();
    _exit(0);
  }
  IdleChild(const IdleChild&) = delete;
  IdleChild& operator=(const IdleChild&) = delete;
  ~IdleChild() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  ProcessId id() const { return stat_process(pid_).value().id; }

 private:
  pid_t pid_;
};

}  // namespace

std::multimap<std::string, Cgroup> CgroupTrees::apteams() const {
  std::multimap<std::string, Cgroup> found;
  for (const std::string& tree : paths) {
    for (const Cgroup& group : descendants_of(Cgroup(tree))) {
      if (is_apteam(group)) found.emplace(group.name(), group);
    }
  }
  return found;
}

void CgroupTrees::remove() const {
  for (const std::string& tree : paths) remove_tree(Cgroup(tree));
  if (own_leaf.empty()) return;
  const Cgroup leaf(own_leaf);
  if (leaf.parent().children().size() > 1) return;
  leaf.parent().try_write("cgroup.subtree_control", "-cpuset -io -memory -pids -cpu");
  move_members(leaf, leaf.parent());
  leaf.remove();
}

Backend Backend::choose(std::optional<BackendKind> kind, const std::string& root,
                        const std::string& name) {
  for (const BackendKind tried : {BackendKind::cgroup2, BackendKind::cgroup1}) {
    if (kind && kind != tried) continue;
    Backend backend;
    backend.kind_ = tried;
    try {
      tried == BackendKind::cgroup2 ? backend.set_up_unified(root, name)
                                    : backend.set_up_legacy(root, name);
      backend.add_cpu_control(root, name);
      backend.add_mirror_trees(name);
      backend.choose_filter();
      backend.test_freeze();
      return backend;
    } catch (const std::exception& error) {
      // Before Linux 5.2 a hybrid system can freeze only in v1.
      const bool needs_legacy = tried == BackendKind::cgroup2 && backend.freezer_ &&
                                !backend.freezer_->group.has("cgroup.freeze");
      backend.trees_.remove();
      // Whoever names a root means cgroups, and should not quietly get signals instead.
      if (!kind && (root.empty() || needs_legacy || !Hierarchy::unified())) continue;
      throw Error("the {} back end does not work here: {}; run as root, or change {}",
                  name_of(tried), error.what(), kind ? "/Kernel/Backend" : "/Kernel/CgroupRoot");
    }
  }
  return {};
}

Backend::Tree Backend::make_tree(const Hierarchy& hierarchy, const std::string& root,
                                 const std::string& name) {
  std::optional<Cgroup> base = hierarchy.group_of(getpid());
  // On a hybrid system the configured root need only be in the freezer's hierarchy.
  if (!root.empty() && (!freezer_ || hierarchy.group(root).exists())) base = hierarchy.group(root);
  if (!base) throw Error("our own cgroup is not mounted");
  Tree tree{hierarchy, base->child(name)};
  tree.group.make();
  trees_.paths.push_back(tree.group.path());
  return tree;
}

void Backend::set_up_unified(const std::string& root, const std::string& name) {
  const auto hierarchy = Hierarchy::unified();
  if (!hierarchy) throw Error("cgroup v2 is not mounted");
  freezer_ = make_tree(*hierarchy, root, name);
  const Cgroup& tree = freezer_->group;
  take_controllers(tree.parent(), !root.empty());
  const bool delegates = delegate(tree, wanted_controllers());
  controls_memory_ = delegates && tree.has("memory.max");
  if (delegates && tree.has("cpuset.cpus")) {
    cpuset_ = freezer_;
  } else {
    add_legacy_cpuset(root, name);
  }
}

void Backend::set_up_legacy(const std::string& root, const std::string& name) {
  const auto hierarchy = Hierarchy::legacy("freezer");
  if (!hierarchy) throw Error("the v1 freezer is not mounted");
  freezer_ = make_tree(*hierarchy, root, name);
  add_legacy_cpuset(root, name);
}

// Only a group without members of its own can delegate. We move them aside if the group was given
// to us, or if it holds only us and our guardian; a login shell's group is not ours to rearrange.
void Backend::take_controllers(const Cgroup& base, bool configured) {
  const std::vector<pid_t> members = base.members();
  const bool has_members = has_own_members(base);
  if (has_members && !configured && members.size() > 1 + descendants(getpid()).size()) return;
  if (has_members && !base.read("cgroup.controllers").empty()) {
    const Cgroup leaf = base.child("psched.leaf");
    leaf.make();
    move_members(base, leaf);
    if (!configured) trees_.own_leaf = leaf.path();
  }
  delegate(base, wanted_controllers());
}

void Backend::add_legacy_cpuset(const std::string& root, const std::string& name) {
  const auto hierarchy = Hierarchy::legacy("cpuset");
  if (!hierarchy) return;
  try {
    Tree tree = make_tree(*hierarchy, root, name);
    inherit_cpuset(tree.group);
    cpuset_ = std::move(tree);
  } catch (const std::exception&) {
    // Slicing works without it, and caveats() says what is lost.
  }
}

void Backend::add_cpu_control(const std::string& root, const std::string& name) try {
  const Cgroup& tree = freezer_->group;
  std::optional<Tree> found;
  if (const auto hierarchy = Hierarchy::legacy("cpu")) {
    found = make_tree(*hierarchy, root, name);
  } else if (kind_ == BackendKind::cgroup2 && !has_own_members(tree.parent()) &&
             delegate(tree.parent(), {"cpu"}) && delegate(tree, {"cpu"})) {
    found = freezer_;
  }
  if (!found) return;
  // Against work outside psched, all the applications together count as a thread on each CPU.
  CpuControl(found->group)
      .set_weight(CpuControl::kDefaultWeight * std::thread::hardware_concurrency());
  cpu_ = std::move(found);
} catch (const std::exception&) {
  // As for the cpuset.
}

void Backend::add_mirror_trees(const std::string& name) {
  if (kind_ == BackendKind::cgroup2) {
    mirror_trees_.push_back(*freezer_);
    const std::string enabled = freezer_->group.read("cgroup.subtree_control");
    for (const std::string_view each : split_blanks(enabled))
      unified_controllers_.emplace_back(each);
  }
  // Only root may move a process in a v1 hierarchy.
  if (geteuid() != 0) return;
  for (const char* controller : {"cpu", "pids", "blkio", "devices", "memory"}) {
    const auto hierarchy = Hierarchy::legacy(controller);
    const auto own = hierarchy ? hierarchy->group_of(getpid()) : std::nullopt;
    if (!own) continue;
    const std::string path =
        mirror_trees_.emplace_back(Tree{*hierarchy, own->child(name)}).group.path();
    if (hierarchy->controller() != "memory" && std::ranges::count(trees_.paths, path) == 0)
      trees_.paths.push_back(path);
  }
}

// In a container, root may have either means or neither.
void Backend::choose_filter() {
  if (geteuid() != 0) return;
  for (const Filter tried : {Filter::unified, Filter::legacy}) {
    if (tried == Filter::unified && kind_ != BackendKind::cgroup2) continue;
    filter_ = tried;
    const ApteamRecord trial = plan("trial", {}, Birth::at_origin, {.denied = {{}}});
    try {
      Apteam::prepare(trial, {});
    } catch (const std::exception&) {
      filter_ = Filter::none;
    }
    Apteam(trial).destroy();
    if (filters_devices() && !trial.devices.empty()) return;
  }
  filter_ = Filter::none;
}

void Backend::test_freeze() const {
  std::shared_ptr<Apteam> team;
  bool froze = false;
  {
    const IdleChild child;
    ApteamRecord record = plan("trial", {}, Birth::at_origin);
    record.roots = {child.id()};
    Apteam::prepare(record, {});
    team = Apteam::gather(record);
    team->freezer().freeze();
    const Time deadline = now() + std::chrono::seconds(5);
    while (!(froze = team->freezer().frozen()) && now() < deadline) {
      std::this_thread::sleep_for(Duration(100));
    }
    team->freezer().thaw();
  }
  team->destroy();
  if (!froze) throw Error("a trial process would not freeze");
}

std::optional<Hierarchy> Backend::unified_hierarchy() const {
  if (!freezer_ || kind_ != BackendKind::cgroup2) return std::nullopt;
  return freezer_->hierarchy;
}

std::optional<MemoryControl> Backend::memory() const {
  if (!freezer_ || !controls_memory_) return std::nullopt;
  return MemoryControl(freezer_->group);
}

std::vector<std::string> Backend::caveats() const {
  const std::optional<MemoryControl> control = memory();
  const bool is_root = geteuid() == 0;
  const std::initializer_list<std::pair<bool, const char*>> lacks{
      {!has_cgroups(),
       "Gangs are stopped by signals: a program can see SIGCONT, and its owner can resume it."},
      {!has_cgroups(), "Without cgroups, detached jobs have the daemon's cgroup limits."},
      {!cpuset_, "Without cpusets, a program can leave its CPUs."},
      {!cpu_, "Without the CPU controller, applications that take no turns run beside the gangs."},
      {cpu_ && !CpuControl(cpu_->group).can_be_idle(),
       "Without cpu.idle (Linux 5.15), an application that fills idle time gives way later."},
      {!control,
       "Without cgroup v2's memory controller, memory limits are sampled and nothing is locked "
       "in."},
      {control && !control->can_page_out(),
       "Without memory.reclaim (Linux 5.19), waiting applications go to swap only on demand."},
      {control && !control->measures_pressure(),
       "Without the boot option psi=1, a shortage of memory is seen a moment later."},
      {!has_thread_counters(), "Without /proc/PID/schedstat, every application takes turns."},
      {is_root && !can_run_in_real_time(),
       "Without real-time priority in the daemon's cgroup, switches may be milliseconds late."},
      {is_root && !can_copy_descriptors(),
       "Without pidfd_getfd (Linux 5.6), there are no checkpoints."},
      {!has_pidfds(),
       "Without pidfds (Linux 5.3), a killed application's end is seen up to 0.2 s late."}};
  std::vector<std::string> sentences;
  for (const auto& [holds, sentence] : lacks) {
    if (holds) sentences.emplace_back(sentence);
  }
  return sentences;
}

}  // namespace psched::kernel
