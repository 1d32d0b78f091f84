// The hardware as placement sees it: cut into nodes by /Machine/NodeType, and indexed. It never
// changes while the daemon runs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "config/hardware.h"
#include "config/settings.h"
#include "gang/api/machine_summary.h"

namespace psched::gang {

class Machine {
 public:
  struct Processor {
    unsigned cell = 0;
    unsigned order = 0;  // In hwloc's order.
    unsigned core = 0;
    unsigned l3 = 0;
    unsigned thread = 0;  // Its rank in its core.
  };
  struct Node {
    Nid nid = 0;
    std::string name;
    std::vector<Cpu> ordered;
    CpuSet cpus;
    unsigned cores = 0;
    unsigned clock_mhz = 0;
    // Its part, from 0 to 1, of each NUMA node: small nodes divide one by their CPUs.
    std::map<NumaId, double> shares;

    Bytes share_of(const std::vector<Bytes>& by_numa) const;
  };
  using Msp = std::vector<Cpu>;

  Machine(const Hardware& hardware, const Settings& settings);

  const CpuSet& cpus() const { return cpus_; }
  // One more than the highest CPU number.
  unsigned cpu_limit() const { return static_cast<unsigned>(processors_.size()); }
  const Processor& processor(Cpu cpu) const { return processors_[cpu]; }
  const Cell& cell_of(Cpu cpu) const { return cells_[processors_[cpu].cell]; }
  const std::vector<Cpu>& siblings(Cpu cpu) const { return cores_[processors_[cpu].core]; }
  bool has_siblings() const { return cores_.size() < order_.size(); }

  const std::vector<Node>& nodes() const { return nodes_; }
  NodeSet nids() const;
  // Throws if there is none.
  const Node& node(Nid nid) const;
  // These two pass over numbers that the machine does not have.
  CpuSet cpus_of(const NodeSet& nids) const;
  CpuSet cpus_near(const NumaSet& numa) const;
  // Every CPU of the nodes that these are on.
  CpuSet whole_nodes(const CpuSet& cpus) const;

  const std::vector<Cell>& cells() const { return cells_; }
  const std::vector<Cpu>& cpus_in(unsigned cell) const { return cell_cpus_[cell]; }
  bool has_one_cache(unsigned cell) const { return cell_caches_[cell].size() == 1; }
  const std::vector<Msp>& msps_in(unsigned cell) const { return cell_msps_[cell]; }
  // By cell (see machine_summary.h): how many of its CPUs, or its MSPs, lie in `cpus`.
  std::vector<unsigned> count_units(const CpuSet& cpus, bool msp) const;
  // NUMA distance first, then whether they share a cache.
  unsigned distance(unsigned from_cell, unsigned to_cell) const;

  const std::vector<Bytes>& memory() const { return memory_; }  // By NUMA id.
  // The NUMA nodes that have memory, nearest first.
  const std::vector<NumaId>& pools_near(NumaId numa) const { return pools_near_[numa]; }
  Bytes swap() const { return swap_; }
  // It is read from a description, and is not the host that psched runs on.
  bool described() const { return described_; }

 private:
  void index_memory(const Hardware& hardware);
  void index_cores(const std::vector<Hardware::Processor>& usable);
  void add_node(Nid nid, const std::vector<Hardware::Processor>& members, unsigned ssps_per_msp);
  void share_memory(const Hardware& hardware, NodeType type);

  CpuSet cpus_;
  std::vector<Cpu> order_;
  std::vector<Processor> processors_;
  std::vector<std::vector<Cpu>> cores_;
  std::vector<Node> nodes_;
  std::vector<Cell> cells_;
  std::vector<std::vector<Cpu>> cell_cpus_;
  std::vector<CpuSet> cell_sets_;
  std::vector<std::set<unsigned>> cell_caches_;
  std::vector<std::vector<Msp>> cell_msps_;
  std::vector<Bytes> memory_;
  std::vector<std::vector<unsigned>> distances_;
  std::vector<std::vector<NumaId>> pools_near_;
  Bytes swap_;
  bool described_;
};

}  // namespace psched::gang
