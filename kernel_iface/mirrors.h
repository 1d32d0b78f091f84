// Makes the mirrors of submitters' cgroups, and keeps their limits in step with the originals'.
// One thread may call, and it may have to wait for the kernel to reclaim memory.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernel_iface/cgroup.h"
#include "kernel_iface/origin.h"

namespace psched::kernel {

// Names the mirror of `original` that lies in `parent`.
Cgroup mirror_in(const Cgroup& parent, const LimitedGroup& original);
bool is_mirror(const Cgroup& group);
// The mirrors that hold a group, the nearest first.
std::vector<Cgroup> mirrors_above(const Cgroup& group);

class Mirrors {
 public:
  // Parents come before children. Throws if a limit cannot be set.
  void make(const std::vector<Mirror>& mirrors);
  // For those that an earlier daemon made.
  void adopt(const std::vector<Mirror>& mirrors);

  // A mirror gets the part of each limit that the original's own members leave, so this has to be
  // called every few seconds until empty(). Returns what failed, a sentence each.
  std::vector<std::string> refresh();
  bool empty() const { return kept_.empty(); }

 private:
  struct CpuUse {
    Time when;
    Duration total{};
    double cpus = 0;  // Since the reading before.
  };
  struct Kept {
    LimitedGroup original;
    std::map<std::string, std::string> written;  // By control file.
    std::optional<CpuUse> cpu_use;
  };

  static void update(const Cgroup& mirror, Kept& kept);
  static std::map<std::string, std::string> limits_left(Kept& kept);

  std::map<std::string, Kept> kept_;  // By the mirror's path.
};

}  // namespace psched::kernel
