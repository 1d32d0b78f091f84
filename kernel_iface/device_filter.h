// Keeps a cgroup's members from opening some character devices. It takes root, and does nothing to
// what they have open already.
#pragma once

#include <vector>

#include "config/fields.h"

namespace psched::kernel {

class Cgroup;

struct DeviceRange {
  unsigned major = 0;
  unsigned first = 0;  // Minor numbers.
  unsigned last = 0;

  bool operator==(const DeviceRange&) const = default;
  PSCHED_FIELDS(major, first, last)
};

struct DeviceFilter {
  std::vector<DeviceRange> denied;
  std::vector<DeviceRange> excepted;

  bool empty() const { return denied.empty(); }
  // Both replace an earlier filter, and leave the rules of the groups above in force.
  void attach_to(const Cgroup& unified) const;
  void write_to(const Cgroup& legacy) const;

  bool operator==(const DeviceFilter&) const = default;
  PSCHED_FIELDS(denied, excepted)
};

}  // namespace psched::kernel
