// The CPUs of gangs that run at the same time. Independent gangs may have some in common.
#pragma once

#include "config/id_set.h"

namespace psched::gang {

class CpuClaims {
 public:
  bool admits(const CpuSet& cpus, bool independent) const {
    return !all_.intersects(cpus) || (independent && shareable_.includes(all_ & cpus));
  }
  // Only what it admits.
  void add(const CpuSet& cpus, bool independent) {
    if (independent) {
      overlapping_ |= shareable_.intersects(cpus);
      shareable_ |= cpus;
    }
    all_ |= cpus;
  }
  // Those of a coupled gang. An independent one's may be another's too.
  void remove(const CpuSet& cpus) { all_ -= cpus - shareable_; }

  const CpuSet& cpus() const { return all_; }
  // Whether some CPU has several gangs.
  bool overlapping() const { return overlapping_; }

 private:
  CpuSet all_;
  CpuSet shareable_;
  bool overlapping_ = false;
};

}  // namespace psched::gang
