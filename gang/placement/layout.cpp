#include "gang/placement/layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::gang {
namespace {

constexpr unsigned kMostPes = kMaxId + 1;
// Far above any machine, and low enough that -m times kMostPes does not overflow.
constexpr Bytes kMostMemory = Bytes{1} << 47;

bool is_this_architecture(std::string_view name) {
  constexpr std::array kNames{"xt", "xt3", "xt4", "xt5", "xe", "xc", "x86_64", "x86-64", "amd64"};
  return name.empty() ||
         std::ranges::any_of(kNames, [&](const char* ours) { return same_letters(name, ours); });
}

void check_counts(const Part& part) {
  if (part.pes == 0 || part.depth == 0) throw Error("-n and -d must be at least 1");
  if (std::max({part.pes, part.depth, part.pes_per_node, part.pes_per_numa}) > kMostPes) {
    throw Error("a count above {} needs more than one host, and psched places on one; lower it",
                kMostPes);
  }
  if (part.memory_per_pe > kMostMemory) {
    throw Error("request exceeds max memory: no machine has {}; lower -m",
                describe_size(part.memory_per_pe));
  }
  if (!is_this_architecture(part.architecture)) {
    throw Error("no node has the architecture '{}'; use -a xt, or leave -a out",
                excerpt(part.architecture));
  }
}

void check_pes_per_node(const MachineSummary& summary, const Request& request, const Part& part) {
  const unsigned per_node = part.pes_per_node;
  if (request.accelerated && per_node > 0 && !std::has_single_bit(per_node)) {
    throw Error("-A needs a power of two of PEs on each node, and -N is {}; use -N {}", per_node,
                std::bit_floor(per_node));
  }
  if (summary.strict_nodes) {
    const auto needed = std::uint64_t{std::max(per_node, 1U)} * cpus_per_pe(summary, request, part);
    if (needed > largest_node(summary)) {
      throw Error(
          "-N * -d values are invalid for this system: they need {} on one node, and the largest "
          "has {}; lower -N or -d",
          counted(needed, "CPU"), largest_node(summary));
    }
  }
  const unsigned pes = least_pes(request, part);
  if (per_node > 0 && pes > per_node && !counts_per_node(summary, request, part)) {
    throw Error(
        "-n {} with -N {} needs {} hosts, and psched places on one host; use -n {} or fewer, or "
        "span hosts with Slurm",
        pes, per_node, (pes + per_node - 1) / per_node, per_node);
  }
}

void check_malleable(const Request& request) {
  if (request.parts.size() > 1 || request.accelerated || request.pinned()) {
    throw Error("a range of PEs cannot go with ':', -A or a -cc list; give -n one number");
  }
  if (request.least_pes > request.pes()) {
    throw Error("the range of PEs {}-{} runs backwards; put the smaller number first",
                request.least_pes, request.pes());
  }
}

bool permits(const MachineSummary& summary, const Layout& layout, Scope scope) {
  const bool leaves_node = scope == Scope::numa || scope == Scope::host;
  const bool leaves_numa = scope == Scope::node || scope == Scope::host;
  if (leaves_node && (summary.strict_nodes || layout.per_node > 0 || layout.accelerated)) {
    return false;
  }
  return !leaves_numa || (layout.per_numa == 0 && layout.numa_limit == 0);
}

// Under /Place/StrictNodes a node stands for one of ALPS's, and -sn counts inside it.
unsigned numa_limit_of(const MachineSummary& summary, const Part& part) {
  if (!summary.strict_nodes || part.numa_per_node == 0) return part.numa_per_node;
  const auto& cells = summary.cells;
  for (std::size_t at = part.numa_per_node; at < cells.size(); ++at) {
    if (cells[at].nid == cells[at - part.numa_per_node].nid) return part.numa_per_node;
  }
  return 0;
}

// Whether the part's memory may lie outside its PEs' NUMA nodes.
bool may_spill(const MachineSummary& summary, const Request& request, const Part& part,
               Scope scope) {
  if (request.strict_memory) {
    return scope == Scope::host && part.memory_per_pe <= std::ranges::max(summary.memory.pools);
  }
  if (!summary.strict_nodes || part.memory_per_pe == 0) return true;
  // Only within a node, and so only where the host is the node.
  return summary.cells.front().nid == summary.cells.back().nid;
}

Layout layout_of(const MachineSummary& summary, const Request& request, const Part& part,
                 Scope scope, bool local) {
  Layout layout{.pes = part.pinned.empty() ? least_pes(request, part) : 0,
                .depth = part.depth,
                .per_numa = part.pes_per_numa,
                .numa_limit = numa_limit_of(summary, part),
                .accelerated = request.accelerated};
  const bool one_node = summary.cells.front().nid == summary.cells.back().nid;
  if (counts_per_node(summary, request, part) && !(one_node && part.pes <= part.pes_per_node)) {
    layout.per_node = part.pes_per_node;
  }
  if (permits(summary, layout, scope)) layout.scope = scope;
  const bool wants_local = local && part.memory_per_pe > 0;
  if (wants_local || !may_spill(summary, request, part, layout.scope)) {
    layout.local_memory = memory_per_pe(summary, request, part);
    // Such a PE has no one pool to count in.
    if (layout.scope == Scope::host) layout.scope = Scope::cell;
  }
  return layout;
}

}  // namespace

void check_request(const MachineSummary& summary, const Request& request, unsigned gasids) {
  if (request.accelerated && gasids == 0) {
    throw Error("-A needs a global address space id, and /Machine/Gasids is 0; drop -A");
  }
  if (request.parts.empty()) throw Error("the request names no program");
  for (const Part& part : request.parts) {
    check_counts(part);
    check_pes_per_node(summary, request, part);
  }
  if (request.least_pes > 0) check_malleable(request);
  if (request.time && *request.time <= Duration::zero()) throw Error("--time must be above zero");
}

unsigned least_pes(const Request& request, const Part& part) {
  return request.least_pes > 0 ? request.least_pes : part.pes;
}

unsigned cpus_per_pe(const MachineSummary& summary, const Request& request, const Part& part) {
  return part.depth * (request.msp ? summary.ssps_per_msp : 1);
}

std::uint64_t least_cpus(const MachineSummary& summary, const Request& request) {
  std::uint64_t cpus = 0;
  for (const Part& part : request.parts) {
    if (!part.pinned.empty()) continue;
    cpus += std::uint64_t{least_pes(request, part)} * cpus_per_pe(summary, request, part);
  }
  return cpus;
}

Bytes memory_per_pe(const MachineSummary& summary, const Request& request, const Part& part) {
  if (part.memory_per_pe > 0) return part.memory_per_pe;
  return summary.provisional * cpus_per_pe(summary, request, part);
}

Bytes least_memory(const MachineSummary& summary, const Request& request) {
  Bytes total = 0;
  for (const Part& part : request.parts) {
    total += least_pes(request, part) * memory_per_pe(summary, request, part);
    total = std::min(total, kMostMemory);
  }
  return total;
}

MemoryUse expected_memory(const MachineSummary& summary, const Request& request,
                          const Places& places) {
  MemoryUse expected;
  auto place = places.begin();
  for (const Part& part : request.parts) {
    const Bytes each = memory_per_pe(summary, request, part);
    for (unsigned pe = 0; pe < part.pes && place != places.end(); ++pe) {
      expected[(place++)->numa] += each;
    }
  }
  return expected;
}

unsigned largest_node(const MachineSummary& summary) {
  unsigned largest = 0;
  unsigned run = 0;
  Nid last = 0;
  for (const Cell& cell : summary.cells) {
    run = (std::exchange(last, cell.nid) == cell.nid ? run : 0) + cell.cpus;
    largest = std::max(largest, run);
  }
  return largest;
}

bool counts_per_node(const MachineSummary& summary, const Request& request, const Part& part) {
  if (part.pes_per_node == 0) return false;
  if (summary.strict_nodes) return true;
  const auto cpus = std::uint64_t{part.pes_per_node} * cpus_per_pe(summary, request, part);
  return part.pes_per_numa == 0 && cpus <= largest_node(summary);
}

std::vector<Need> lay_out(const MachineSummary& summary, const Request& request,
                          const UsableResources& usable) {
  if (least_memory(summary, request) > usable.memory.total) return {};
  if (least_cpus(summary, request) > kMostPes) return {};
  std::vector<Need> needs;
  for (const auto& units : usable.units) needs.push_back({.units = units});
  for (const Scope scope : {Scope::cell, Scope::numa, Scope::node, Scope::host}) {
    for (const bool local : {true, false}) {
      for (std::size_t part = 0; part < needs.size(); ++part) {
        needs[part].layout = layout_of(summary, request, request.parts[part], scope, local);
      }
      if (allot(summary.cells, needs, usable.memory.pools)) return needs;
    }
  }
  return {};
}

}  // namespace psched::gang
