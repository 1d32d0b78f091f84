#include "kernel_iface/backend.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "config/error.h"
#include "config/hash.h"
#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

// cpu is asked for apart from these, since a real-time thread can make the kernel refuse it.
const std::vector<std::string>& wanted_controllers() {
  static const std::vector<std::string> names{"cpuset", "memory", "pids"};
  return names;
}

constexpr std::array kCarriedLimits{"memory.max", "memory.high", "memory.swap.max", "pids.max",
                                    "cpu.max"};

// Orders limits of one kind. cpu.max is "QUOTA PERIOD"; the others are one number.
double amount_allowed(std::string_view limit) {
  const auto words = split_blanks(limit);
  const auto amount = static_cast<double>(leading_number(limit));
  return words.size() < 2 ? amount : amount / static_cast<double>(leading_number(words[1]));
}

// A user can nest groups by the thousand in a subtree of their own, and each level costs us several
// reads. What root has set lies far nearer the top.
std::optional<Cgroup> near_the_top(std::optional<Cgroup> group) {
  constexpr std::ptrdiff_t kDeepest = 24;
  if (!group) return group;
  for (auto depth = std::ranges::count(group->path(), '/'); depth > kDeepest; --depth) {
    group = group->parent();
  }
  return group;
}

bool encloses(const Cgroup& outer, const Cgroup& inner) {
  return (inner.path() + '/').starts_with(outer.path() + '/');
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

// A child that does nothing, for as long as this object lives.
class IdleChild {
 public:
  IdleChild() : pid_(fork()) {
    if (pid_ < 0) throw_errno("cannot fork");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    closefrom(0);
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
      if (group.name().starts_with("app")) found.emplace(group.name(), group);
    }
  }
  return found;
}

void CgroupTrees::remove() const {
  for (const std::string& tree : paths) remove_tree(Cgroup(tree));
  if (own_leaf.empty()) return;
  const Cgroup leaf(own_leaf);
  if (leaf.parent().children().size() > 1) return;
  leaf.parent().try_write("cgroup.subtree_control", "-cpuset -memory -pids -cpu");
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
      backend.test_freeze();
      return backend;
    } catch (const std::exception& error) {
      backend.trees_.remove();
      // Whoever names a root means cgroups, and should not quietly get signals instead.
      if (!kind && (root.empty() || !Hierarchy::unified())) continue;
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
  const bool has_members = !members.empty() && base.has("cgroup.type");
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
  } else if (kind_ == BackendKind::cgroup2 && delegate(tree.parent(), {"cpu"}) &&
             delegate(tree, {"cpu"})) {
    found = freezer_;
  }
  if (!found || !CpuControl(found->group).can_be_idle()) return;
  // Against work outside psched, all the applications together count as a thread on each CPU.
  CpuControl(found->group)
      .set_weight(CpuControl::kDefaultWeight * std::thread::hardware_concurrency());
  cpu_ = std::move(found);
} catch (const std::exception&) {
  // As for the cpuset.
}

void Backend::test_freeze() const {
  std::shared_ptr<Apteam> team;
  bool froze = false;
  {
    const IdleChild child;
    ApteamRecord record = plan("trial", getpid());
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

std::vector<std::string> Backend::caveats() const {
  std::vector<std::string> sentences;
  if (kind_ == BackendKind::signals) {
    sentences.emplace_back(
        "Gangs are stopped by signals: a program can see SIGCONT, and its owner can resume it.");
  }
  if (!cpuset_) sentences.emplace_back("Without cpusets, a program can leave its CPUs.");
  if (!cpu_) {
    sentences.emplace_back(
        "Without the CPU controller, applications that take no turns run beside the gangs.");
  }
  if (!controls_memory_) {
    sentences.emplace_back(
        "Without cgroup v2's memory controller, memory limits are sampled and nothing is locked "
        "in.");
  }
  return sentences;
}

ApteamRecord Backend::plan(const std::string& name, pid_t origin) const {
  ApteamRecord record{.kind = kind_};
  if (!freezer_) return record;
  record.freezer = freezer_->group.child(name).path();
  if (kind_ == BackendKind::cgroup2) carry_limits(record, name, origin);
  if (cpuset_) {
    const bool same_tree = cpuset_->group.path() == freezer_->group.path();
    record.cpuset = same_tree ? record.freezer : cpuset_->group.child(name).path();
  }
  if (controls_memory_) record.memory = record.freezer;
  // Weights count only among siblings, which an apteam beneath carried limits is not.
  if (cpu_ && cpu_->group.path() == freezer_->group.path()) {
    if (record.carried.empty()) record.cpu = record.freezer;
  } else if (cpu_ && !leaves_cpu_quota(origin)) {
    record.cpu = cpu_->group.child(name).path();
  }
  return record;
}

// Whether joining our v1 CPU tree would free the process from a quota.
bool Backend::leaves_cpu_quota(pid_t pid) const {
  for (auto left = near_the_top(cpu_->hierarchy.group_of(pid));
       left && !encloses(*left, cpu_->group); left = left->parent()) {
    if (CpuControl(*left).has_legacy_quota()) return true;
  }
  return false;
}

// Joining an apteam takes a process out of the groups above it that are not also above ours.
void Backend::carry_limits(ApteamRecord& record, const std::string& name, pid_t from) const {
  const Cgroup& tree = freezer_->group;
  std::string origin;
  for (auto left = near_the_top(freezer_->hierarchy.group_of(from)); left && !encloses(*left, tree);
       left = left->parent()) {
    // Another apteam's -m is its own, but the limits that were carried for it hold for both.
    if (encloses(tree, *left) && left->name().starts_with("app")) continue;
    for (const std::string file : kCarriedLimits) {
      const std::string limit = left->read(file);
      if (limit.empty() || limit.starts_with("max")) continue;
      if (file == "cpu.max" && delegate(tree.parent(), {"cpu"})) delegate(tree, {"cpu"});
      const std::string enabled = tree.read("cgroup.subtree_control");
      if (std::ranges::count(split_blanks(enabled), file.substr(0, file.find('.'))) == 0) continue;
      const auto [kept, added] = record.carried.emplace(file, limit);
      if (amount_allowed(limit) < amount_allowed(kept->second)) kept->second = limit;
      if (origin.empty()) origin = left->path();
    }
  }
  if (origin.empty()) return;
  const bool is_ours = encloses(tree, Cgroup(origin)) && Cgroup(origin).name().starts_with("from-");
  const Cgroup above =
      is_ours ? Cgroup(origin) : tree.child(fmt::format("from-{:x}", stable_hash(origin)));
  record.freezer = above.child(name).path();
}

std::optional<CpuSet> Backend::cpuset_of(pid_t pid) const {
  auto group = cpuset_ ? near_the_top(cpuset_->hierarchy.group_of(pid)) : std::nullopt;
  for (; group && !encloses(*group, cpuset_->group); group = group->parent()) {
    for (const char* file : {"cpuset.cpus.effective", "cpuset.effective_cpus"}) {
      if (const std::string cpus = group->read(file); !cpus.empty()) return parse_ids<CpuSet>(cpus);
    }
  }
  return std::nullopt;
}

}  // namespace psched::kernel
