// The machine as Slurm's commands show it: one node, in one partition and in each of psched's own.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "config/units.h"

namespace psched::slurm_commands {

// It stands for giving aprun no --partition. The cluster has the same name.
inline constexpr std::string_view kDefaultPartition = "psched";

inline constexpr std::string_view kDefaultQos = "normal";

struct HostPartition {
  std::string name;
  unsigned cpus = 0;
  unsigned busy_cpus = 0;
  unsigned down_cpus = 0;
  unsigned cores = 0;
  Bytes memory = 0;
  Bytes charged_memory = 0;

  unsigned threads_per_core() const { return cpus / std::max(cores, 1U); }
  Bytes free_memory() const { return memory - std::min(charged_memory, memory); }
  // "idle", "mixed", "allocated" or "drained"
  std::string_view state() const;
};

struct HostGpu {
  std::string name;
  bool is_used = false;
  bool is_drained = false;
};

struct Host {
  std::string name;
  std::vector<HostPartition> partitions;  // The first is the default, and is the whole host.
  std::vector<HostGpu> gpus;

  const HostPartition* partition(std::string_view wanted) const;
  bool is_called(std::string_view other) const { return other == name || other == "localhost"; }
};

}  // namespace psched::slurm_commands
