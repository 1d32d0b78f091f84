// Finds out, by trying, how this daemon can stop and confine processes, and lays out its cgroups.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernel_iface/apteam.h"

namespace psched::kernel {

// The groups that a daemon made, for whoever leaves last to remove.
struct CgroupTrees {
  std::vector<std::string> paths;
  // The leaf that the daemon moved itself into so that its own group could delegate, if it had to.
  std::string own_leaf;
  // Groups that hold processes of no apteam; see outside_freezer.h.
  std::vector<std::string> outside;

  // The apteams' groups that are there now, by name. One may have a group in each tree.
  std::multimap<std::string, Cgroup> apteams() const;
  // Apteams that still have members stay, and so does the tree above them.
  void remove() const;

  // As PSCHED_FIELDS, with the keys that released daemons store.
  using Reflected = void;
  static void each_field(auto& self, auto&& visit) {
    visit("trees", self.paths);
    visit("lodging", self.own_leaf);
    visit("outside", self.outside);
  }
};

class Backend {
 public:
  // Freezes a child of its own to prove that it works, so call it before there are threads. With
  // no `kind` it takes the first that does. `name` is that of the trees, and `root` is their place.
  static Backend choose(std::optional<BackendKind> kind, const std::string& root,
                        const std::string& name);

  // For people. Code asks what a back end, or an apteam's freezer, can do.
  std::string name() const { return std::string(name_of(kind_)); }
  const CgroupTrees& trees() const { return trees_; }
  bool has_cgroups() const { return kind_ != BackendKind::signals; }
  // Of all the apteams together.
  std::optional<MemoryControl> memory() const;
  // Whether it can weigh apteams against one another, and give one only what the others leave.
  bool controls_cpu_time() const { return cpu_.has_value(); }
  bool filters_devices() const { return filter_ != Filter::none; }
  // The hierarchy in which a group can be frozen wherever it lies, if it uses that.
  std::optional<Hierarchy> unified_hierarchy() const;
  // What it, or the kernel, cannot do; a sentence each.
  std::vector<std::string> caveats() const;

  Origin origin_of(pid_t pid) const;
  // Names an apteam's groups, without making them. Throws if it would shed a limit of its origin's.
  ApteamRecord plan(const std::string& name, const Origin& origin, Birth birth,
                    const DeviceFilter& filter = {}) const;
  // The CPUs of the cpuset that a process is in, such as a batch job's, unless that is our own.
  std::optional<CpuSet> cpuset_of(pid_t pid) const;

 private:
  struct Tree {
    Hierarchy hierarchy;
    Cgroup group;
  };

  enum class Filter : unsigned char { none, unified, legacy };

  Backend() = default;
  Tree make_tree(const Hierarchy& hierarchy, const std::string& root, const std::string& name);
  void set_up_unified(const std::string& root, const std::string& name);
  void set_up_legacy(const std::string& root, const std::string& name);
  void take_controllers(const Cgroup& base, bool configured);
  void add_legacy_cpuset(const std::string& root, const std::string& name);
  void add_cpu_control(const std::string& root, const std::string& name);
  void add_mirror_trees(const std::string& name);
  void choose_filter();
  void test_freeze() const;

  // backend_plan.cpp
  std::vector<LimitedGroup> limited_groups(const Origin& origin) const;
  std::optional<std::string> limit_out_of_reach(const std::vector<LimitedGroup>& groups) const;
  bool can_set(const std::string& file) const;

  BackendKind kind_ = BackendKind::signals;
  std::optional<Tree> freezer_;
  std::optional<Tree> cpuset_;
  std::optional<Tree> cpu_;
  // One in each hierarchy that can limit a submitter. The v1 memory hierarchy's is never made.
  std::vector<Tree> mirror_trees_;
  std::vector<std::string> unified_controllers_;  // Those that our v2 groups have.
  bool controls_memory_ = false;
  Filter filter_ = Filter::none;
  CgroupTrees trees_;
};

}  // namespace psched::kernel
