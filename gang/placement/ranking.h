// Which nodes a part should take first, under each /Place/Strategy.
#pragma once

#include <vector>

#include "gang/placement/allotment.h"
#include "gang/placement/cpu_load.h"

namespace psched::gang {

class Ranking {
 public:
  Ranking(const Machine& machine, const CpuLoad& load, Strategy strategy, const MemoryRoom& memory,
          Bytes memory_per_cpu)
      : machine_(machine),
        load_(load),
        strategy_(strategy),
        memory_(memory),
        memory_per_cpu_(memory_per_cpu) {}

  // A Ranker.
  void operator()(std::vector<Group>& groups, const Layout& layout) const;

 private:
  struct Candidate {
    Group group;
    unsigned useful = 0;  // The PEs that it would take.
    unsigned cpus = 0;
    double load = 0;  // The mean weight on its CPUs.
    bool short_of_memory = false;
  };

  Candidate size_up(const Group& group, const Layout& layout) const;
  void pack(std::vector<Candidate>& candidates, unsigned pes) const;
  // Orders the rest by their distance from `seed`; returns how far apart that leaves the PEs.
  std::uint64_t gather(std::vector<Candidate>& candidates, unsigned seed, unsigned pes) const;
  static void spread(std::vector<Candidate>& candidates, const Layout& layout);

  const Machine& machine_;
  const CpuLoad& load_;
  Strategy strategy_;
  const MemoryRoom& memory_;
  Bytes memory_per_cpu_;
};

}  // namespace psched::gang
