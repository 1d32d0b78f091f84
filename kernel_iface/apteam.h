// All of one application's processes, as the kernel holds them. Any thread may call.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "kernel_iface/cpu_control.h"
#include "kernel_iface/device_filter.h"
#include "kernel_iface/freezer.h"
#include "kernel_iface/masks.h"
#include "kernel_iface/memory_control.h"
#include "kernel_iface/origin.h"

namespace psched::kernel {

// Enough for the guardian, or for the next daemon, to find an apteam again.
struct ApteamRecord {
  BackendKind kind = BackendKind::signals;
  // aprun's shepherd, or else the tasks of a Slurm step or the processes of a job that was found.
  std::vector<ProcessId> roots;
  bool shepherd = true;
  // Members that descend from no root: the shepherds of steps that were started from outside.
  std::vector<ProcessId> guests;
  // Paths of groups, which may be one and the same; empty for what the back end lacks.
  std::string freezer;
  std::string cpuset;
  std::string memory;
  std::string cpu;
  std::string devices;  // It has the filter, if there is one.
  DeviceFilter filter;
  // It shares these with the other apteams of its origin. Its v2 group lies beneath those of v2,
  // and its processes join the innermost of each v1 hierarchy. Parents come before children.
  std::vector<Mirror> mirrors;
  NumaSet numa;  // Where its submitter's memory may lie; empty for anywhere.
  // It starts outside its groups, until join() is called.
  bool joins_late = false;
  // It was found running with these masks, and its one group lies within its owner's login.
  std::optional<Masks> found;

  bool is_shepherd(ProcessId id) const { return shepherd && !roots.empty() && roots[0] == id; }
  // The v2 group that a process can be born in, if any, and the v1 groups that it can enter.
  std::string unified_group() const;
  std::vector<std::string> legacy_groups() const;
  // Whether Backend::plan(name) could have made it.
  bool is_well_formed(const std::string& name) const;

  bool operator==(const ApteamRecord&) const = default;
  PSCHED_FIELDS(kind, roots, shepherd, guests, freezer, cpuset, memory, cpu, devices, filter,
                mirrors, numa, joins_late, found)
};

struct Confinement {
  CpuSet cpus;   // Empty: not confined.
  NumaSet numa;  // Empty: its memory may lie anywhere.
  std::optional<Bytes> memory;
  bool dies_whole = true;  // Past `memory`; otherwise only its largest process does.
};

struct Member {
  ProcessStat stat;
  // The PE that it is or descends from. None for the shepherd and for orphans.
  std::optional<unsigned> pe;
  // It is beneath a step's shepherd, so it may be bound to any PE's CPUs. Anyone can pass for that.
  bool in_step = false;
};

class Apteam {
 public:
  // Makes the groups, once its mirrors are there. This and the next may block for as long as
  // another's cpuset write.
  static void prepare(const ApteamRecord& record, const Confinement& confinement);
  // Moves in the roots that were not born there, unless they join late.
  static std::shared_ptr<Apteam> gather(const ApteamRecord& record);
  // One whose groups are gone is found by its roots.
  explicit Apteam(ApteamRecord record);
  Apteam(ApteamRecord record, std::unique_ptr<Freezer> freezer);

  const ApteamRecord& record() const { return record_; }
  Freezer& freezer() const { return *freezer_; }
  // None without cgroup v2's memory controller.
  std::optional<MemoryControl> memory() const;
  bool killed_at_memory_limit() const;
  // None without the CPU controller.
  std::optional<CpuControl> cpu() const;

  // Whether a root or a descendant of its processes is outside its groups. systemd moves any
  // process that asks into a unit of its user's.
  bool has_strays() const;
  // Moves those in, whether they have left or it joins late. It blocks as gather() does.
  void join() const;
  // For one that has forked nothing yet. It blocks too.
  void take_guest(ProcessId guest) const;
  // Undoes all that the slicer may have done to it.
  void release() const;

  // `pes` only labels them: a pid that is not a member's is never touched.
  std::vector<Member> members(const std::vector<pid_t>& pes) const;
  bool any_thread_runnable() const;

  bool can_be_confined() const { return !record_.cpuset.empty(); }
  // Both do nothing without a cpuset. The first may reset every thread's own affinity, and the
  // second moves pages and blocks all cpuset writes on the machine meanwhile.
  void confine(const CpuSet& cpus) const;
  void confine(const NumaSet& numa) const;

  // Kills what is left and removes the groups. False if something has yet to die: call it again.
  // One that was found is put back as it was instead.
  bool destroy() const;

 private:
  bool has_groups() const;

  ApteamRecord record_;
  std::unique_ptr<Freezer> freezer_;
};

// By its name.
bool is_apteam(const Cgroup& group);
// For an apteam of which nothing is known but its group, of either version.
void release_group(const Cgroup& group);

// Lets a new v1 cpuset have what its parent has; until then it admits nobody.
void inherit_cpuset(const Cgroup& group);

}  // namespace psched::kernel
