#include "gang/api/capacity.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "gang/placement/layout.h"

namespace psched::gang {
namespace {

class Probe {
 public:
  Probe(const Capacity& capacity, const Request& request)
      : capacity_(capacity), request_(request) {}

  FitResult result() const {
    check_request(capacity_.outline, request_, capacity_.gasids);
    FitResult best{Fit::never,
                   fmt::format("there is no partition '{}'", excerpt(request_.partition))};
    for (const auto& [name, nodes] : capacity_.partitions) {
      if (!request_.partition.empty() && !same_letters(name, request_.partition)) continue;
      FitResult there = result_in(name, nodes);
      if (there.fit == Fit::now) return there;
      if (there.fit <= best.fit) best = std::move(there);
    }
    return best;
  }

 private:
  FitResult result_in(const std::string& name, const NodeSet& nodes) const {
    const MachineSummary& summary = capacity_.outline;
    UsableResources usable{
        describe_partition(name, capacity_.partitions.size() == 1), {}, summary.memory};
    for (const Part& part : request_.parts) {
      usable.units.push_back(units(part, nodes, capacity_.whole));
    }
    std::vector<Need> needs = lay_out(summary, request_, usable);
    if (needs.empty()) return {Fit::never, refusal(summary, request_, usable)};

    if (request_.accelerated && capacity_.open_gasids == 0)
      return later("global address space ids");
    if (least_memory(summary, request_) > capacity_.open_memory.total) return later("memory");
    const NodeSet open_nodes = request_.exclusive ? nodes & capacity_.unheld : nodes;
    for (std::size_t part = 0; part < needs.size(); ++part)
      needs[part].units = units(request_.parts[part], open_nodes, capacity_.open);
    if (allot(summary.cells, needs, capacity_.open_memory.pools)) return {};
    const bool has_cpus =
        request_.declares_memory() && allot(summary.cells, needs, summary.memory.pools);
    return later(has_cpus ? "memory" : "CPUs");
  }

  FitResult later(std::string_view what) const {
    std::string reason = fmt::format("not enough {} free now", what);
    if (capacity_.backlog > 0) {
      reason += fmt::format(", with a backlog of {} on the posted list",
                            counted(capacity_.backlog, "application"));
    }
    return {Fit::later, reason};
  }

  std::vector<unsigned> units(const Part& part, NodeSet nodes,
                              const std::vector<Capacity::Supply>& supply) const {
    if (part.nodes) nodes &= *part.nodes;
    nodes -= part.excluded;
    for (const std::string& label : part.hard_labels) {
      const auto found = capacity_.labels.find(label);
      if (found == capacity_.labels.end())
        throw Error("no node has the label '{}'", excerpt(label));
      nodes &= found->second;
    }
    std::vector<unsigned> counts(supply.size());
    for (std::size_t at = 0; at < supply.size(); ++at) {
      const Cell& cell = capacity_.outline.cells[at];
      if (!nodes.contains(cell.nid) || (part.numa && !part.numa->contains(cell.numa))) continue;
      unsigned cpus =
          std::min(supply[at].cpus, cell.cpus - std::min(cell.cpus, request_.specialized_cpus));
      if (part.threads_per_core > 0 &&
          std::uint64_t{part.threads_per_core} * capacity_.whole[at].cores < cell.cpus)
        cpus = std::min(cpus, supply[at].cores * part.threads_per_core);
      counts[at] = request_.msp ? supply[at].msps : cpus;
    }
    return counts;
  }

  const Capacity& capacity_;
  const Request& request_;
};

}  // namespace

FitResult fit(const Capacity& capacity, const Request& request) {
  if (capacity.outline.cells.empty())
    return {Fit::later, "the scheduler has described no machine yet"};
  try {
    if (!request.pinned()) return Probe(capacity, request).result();
    Request counted_only = request;
    for (Part& part : counted_only.parts) part.pinned.clear();
    return Probe(capacity, counted_only).result();
  } catch (const Error& error) {
    return {Fit::never, error.what()};
  }
}

}  // namespace psched::gang
