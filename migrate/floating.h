// Lets the kernel run an apteam's threads on a pool of CPUs that is wider than their places, and
// puts them back. A step, and a thread that has pinned itself to part of its place, stay.
#pragma once

#include <map>
#include <vector>

#include "gang/api/request.h"
#include "kernel_iface/apteam.h"

namespace psched::migrate {

// For one apteam, and one thread at a time.
class Floating {
 public:
  // An empty pool puts them back.
  void set_pool(const kernel::Apteam& team, const std::vector<pid_t>& pes,
                const gang::Places& places, const CpuSet& pool);

 private:
  CpuSet pool_;
  std::map<unsigned, CpuSet> bindings_;  // By PE: as -cc had it.
};

}  // namespace psched::migrate
