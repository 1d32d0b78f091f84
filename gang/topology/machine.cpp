#include "gang/topology/machine.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::gang {
namespace {

constexpr unsigned kLocalDistance = 10;
constexpr unsigned kUnknownDistance = 20;

std::vector<Hardware::Processor> usable_processors(const Hardware& hardware, const CpuSet& wanted) {
  CpuSet present;
  std::vector<Hardware::Processor> usable;
  for (const Hardware::Processor& cpu : hardware.cpus) {
    present.insert(cpu.id);
    if (wanted.empty() || wanted.contains(cpu.id)) usable.push_back(cpu);
  }
  if (!present.includes(wanted)) {
    throw Error("/Machine/Cpus names CPU {}, which psched may not use here; choose from {}",
                format_ids(wanted - present), format_ids(present));
  }
  if (usable.empty()) throw Error("the machine has no CPU that psched may use");
  return usable;
}

unsigned node_key(const Hardware::Processor& cpu, NodeType type) {
  switch (type) {
    case NodeType::numa:
      return cpu.numa;
    case NodeType::package:
      return cpu.package;
    case NodeType::l3:
      return cpu.l3;
    case NodeType::core:
      return cpu.core;
    case NodeType::host:
      break;
  }
  return 0;
}

}  // namespace

Bytes Machine::Node::share_of(const std::vector<Bytes>& by_numa) const {
  double sum = 0;
  for (const auto& [numa, share] : shares) sum += static_cast<double>(by_numa[numa]) * share;
  return static_cast<Bytes>(std::llround(sum));
}

Machine::Machine(const Hardware& hardware, const Settings& settings)
    : swap_(hardware.swap), described_(hardware.described) {
  const auto usable = usable_processors(hardware, settings.cpus);
  index_memory(hardware);
  index_cores(usable);

  const bool by_numa = settings.node_type == NodeType::numa;
  std::map<unsigned, std::vector<Hardware::Processor>> members;
  for (const auto& cpu : usable) members[node_key(cpu, settings.node_type)].push_back(cpu);
  if (by_numa) {
    for (const Hardware::NumaNode& numa : hardware.numa) members.try_emplace(numa.id);
  }
  for (const auto& [key, cpus] : members) {
    add_node(by_numa ? key : static_cast<Nid>(nodes_.size()), cpus, settings.ssps_per_msp);
  }
  share_memory(hardware, settings.node_type);
}

void Machine::index_memory(const Hardware& hardware) {
  NumaId limit = 0;
  for (const auto& cpu : hardware.cpus) limit = std::max(limit, cpu.numa + 1);
  for (const auto& numa : hardware.numa) limit = std::max(limit, numa.id + 1);
  memory_.resize(limit);
  distances_.assign(limit, std::vector(limit, kUnknownDistance));
  for (NumaId numa = 0; numa < limit; ++numa) distances_[numa][numa] = kLocalDistance;

  std::vector<NumaId> pools;
  for (const Hardware::NumaNode& numa : hardware.numa) {
    memory_[numa.id] = numa.memory;
    if (numa.memory > 0) pools.push_back(numa.id);
    for (const auto& [to, distance] : numa.distance) {
      if (to < limit) distances_[numa.id][to] = distance;
    }
  }
  pools_near_.assign(limit, pools);
  for (NumaId numa = 0; numa < limit; ++numa) {
    std::ranges::sort(pools_near_[numa], {}, [&](NumaId pool) {
      return std::tuple(pool != numa, distances_[numa][pool], pool);
    });
  }
}

void Machine::index_cores(const std::vector<Hardware::Processor>& usable) {
  processors_.resize(std::ranges::max(usable, {}, &Hardware::Processor::id).id + 1);
  std::map<unsigned, unsigned> dense;
  for (const Hardware::Processor& cpu : usable) {
    const auto [entry, is_new] = dense.try_emplace(cpu.core, cores_.size());
    if (is_new) cores_.emplace_back();
    std::vector<Cpu>& core = cores_[entry->second];
    processors_[cpu.id] = {.order = static_cast<unsigned>(order_.size()),
                           .core = entry->second,
                           .l3 = cpu.l3,
                           .thread = static_cast<unsigned>(core.size())};
    core.push_back(cpu.id);
    order_.push_back(cpu.id);
    cpus_.insert(cpu.id);
  }
}

void Machine::add_node(Nid nid, const std::vector<Hardware::Processor>& members,
                       unsigned ssps_per_msp) {
  Node& node = nodes_.emplace_back(Node{.nid = nid});
  std::map<NumaId, unsigned> cell_for;
  for (const Hardware::Processor& cpu : members) {
    const auto [entry, is_new] = cell_for.try_emplace(cpu.numa, cells_.size());
    if (is_new) {
      const std::vector<NumaId>& pools = pools_near_[cpu.numa];
      cells_.push_back({nid, cpu.numa, pools.empty() ? cpu.numa : pools.front()});
      cell_cpus_.emplace_back();
      cell_sets_.emplace_back();
      cell_caches_.emplace_back();
      cell_msps_.emplace_back();
    }
    processors_[cpu.id].cell = entry->second;
    ++cells_[entry->second].cpus;
    cell_cpus_[entry->second].push_back(cpu.id);
    cell_sets_[entry->second].insert(cpu.id);
    cell_caches_[entry->second].insert(processors_[cpu.id].l3);
    node.ordered.push_back(cpu.id);
    node.cpus.insert(cpu.id);
    node.cores += processors_[cpu.id].thread == 0 ? 1 : 0;
    node.clock_mhz = std::max(node.clock_mhz, cpu.clock_mhz);
  }
  for (auto at = node.ordered.begin(); node.ordered.end() - at >= ssps_per_msp;
       at += ssps_per_msp) {
    cell_msps_[processors_[*at].cell].emplace_back(at, at + ssps_per_msp);
  }
}

void Machine::share_memory(const Hardware& hardware, NodeType type) {
  std::vector<unsigned> cpus_in_numa(memory_.size());
  for (const Cell& cell : cells_) cpus_in_numa[cell.numa] += cell.cpus;
  const auto node_for = [&](Nid nid) -> Node& {
    return *std::ranges::lower_bound(nodes_, nid, {}, &Node::nid);
  };
  for (const Cell& cell : cells_) {
    node_for(cell.nid).shares[cell.numa] = static_cast<double>(cell.cpus) / cpus_in_numa[cell.numa];
  }
  for (const Hardware::NumaNode& numa : hardware.numa) {
    if (type == NodeType::host) nodes_.front().shares[numa.id] = 1;
    if (type != NodeType::numa) continue;
    node_for(numa.id).shares[numa.id] = 1;
    node_for(numa.id).name = numa.name;
  }
  for (Node& node : nodes_) {
    if (node.name.empty()) node.name = fmt::format("nid{:05}", node.nid);
  }
}

NodeSet Machine::nids() const {
  NodeSet nids;
  for (const Node& each : nodes_) nids.insert(each.nid);
  return nids;
}

const Machine::Node& Machine::node(Nid nid) const {
  const auto found = std::ranges::lower_bound(nodes_, nid, {}, &Node::nid);
  if (found == nodes_.end() || found->nid != nid) {
    throw Error("there is no node {}; this machine has {}", nid, format_ids(nids()));
  }
  return *found;
}

CpuSet Machine::cpus_of(const NodeSet& nids) const {
  CpuSet cpus;
  if (nids.empty()) return cpus;
  for (const Node& each : nodes_) {
    if (nids.contains(each.nid)) cpus |= each.cpus;
  }
  return cpus;
}

CpuSet Machine::cpus_near(const NumaSet& numa) const {
  CpuSet cpus;
  for (unsigned cell = 0; cell < cells_.size(); ++cell) {
    if (numa.contains(cells_[cell].numa)) cpus |= cell_sets_[cell];
  }
  return cpus;
}

CpuSet Machine::whole_nodes(const CpuSet& cpus) const {
  CpuSet whole;
  for (const Node& each : nodes_) {
    if (each.cpus.intersects(cpus)) whole |= each.cpus;
  }
  return whole;
}

std::vector<unsigned> Machine::count_units(const CpuSet& cpus, bool msp) const {
  std::vector<unsigned> units(cells_.size());
  for (unsigned cell = 0; cell < cells_.size(); ++cell) {
    if (!msp) {
      units[cell] = cpus.count_common(cell_sets_[cell]);
      continue;
    }
    for (const Msp& group : cell_msps_[cell]) {
      if (std::ranges::all_of(group, [&](Cpu cpu) { return cpus.contains(cpu); })) ++units[cell];
    }
  }
  return units;
}

unsigned Machine::distance(unsigned from_cell, unsigned to_cell) const {
  const auto cache = [&](unsigned cell) { return processors_[cell_cpus_[cell].front()].l3; };
  const unsigned numa = distances_[cells_[from_cell].numa][cells_[to_cell].numa];
  return 2 * numa + (cache(from_cell) == cache(to_cell) ? 0 : 1);
}

}  // namespace psched::gang
