// Where in the cgroups an application was asked for, and what limited its submitter there. It is
// stored with jobs and images, since those groups go at a logout or a reboot.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/fields.h"
#include "config/id_set.h"
#include "config/units.h"

namespace psched::kernel {

class Cgroup;

// The instructions of a BPF program.
using ProgramCode = std::vector<std::uint64_t>;

// A cgroup that limits all that is beneath it, as it was last seen.
struct LimitedGroup {
  std::string path;
  std::string controller;                     // That of its v1 hierarchy; empty for v2.
  std::map<std::string, std::string> limits;  // By control file.
  std::vector<ProgramCode> device_rules;
  bool filters_network = false;

  static LimitedGroup read(const Cgroup& group, const std::string& controller);
  bool limits_anything() const {
    return !limits.empty() || !device_rules.empty() || filters_network;
  }

  bool operator==(const LimitedGroup&) const = default;
  PSCHED_FIELDS(path, controller, limits, device_rules, filters_network)
};

struct Origin {
  // The submitter's own group, by controller, where that does not hold the daemon's groups too.
  std::map<std::string, std::string> groups;
  // Those and the groups above them, as far as they set limits. Parents come before children.
  std::vector<LimitedGroup> limited;
  NumaSet numa;  // Where its memory may lie; empty for anywhere.

  // Slurm gives each task a cgroup, whose devices are not those of the other tasks in its apteam.
  void widen_to_step();
  bool has_device_rules() const;
  bool limits_swap() const;
  bool limits_memory() const;
  // The tightest in the v1 memory hierarchy, to which psched never writes.
  std::optional<Bytes> legacy_memory_limit() const;

  PSCHED_FIELDS(groups, limited, numa)
};

// Where an apteam's first process starts: in its submitter's cgroups, or in the daemon's.
enum class Birth : unsigned char { at_origin, at_daemon };

// A group of ours that has the limits of another. Applications cannot live in the original: the
// kernel would weigh them by their owner's login, and they would end with it.
struct Mirror {
  std::string path;
  LimitedGroup original;

  bool operator==(const Mirror&) const = default;
  PSCHED_FIELDS(path, original)
};

}  // namespace psched::kernel
