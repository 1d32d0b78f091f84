// What a request's flags mean on this machine, and the sentence for one that can never fit.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gang/api/request.h"
#include "gang/placement/allotment.h"

namespace psched::gang {

// Throws if the flags contradict each other or the kind of machine, whatever its size.
void check_request(const MachineSummary& summary, const Request& request, unsigned gasids);

// A malleable application is judged at its least width.
unsigned least_pes(const Request& request, const Part& part);
std::uint64_t least_cpus(const MachineSummary& summary, const Request& request);
// Its -m, or the provisional charge.
Bytes memory_per_pe(const MachineSummary& summary, const Request& request, const Part& part);
Bytes least_memory(const MachineSummary& summary, const Request& request);
// What PEs in these places are charged until they are measured.
MemoryUse expected_memory(const MachineSummary& summary, const Request& request,
                          const Places& places);

// The part of the empty machine that a request may use.
struct UsableResources {
  std::string name = "this machine";
  std::vector<std::vector<unsigned>> units;  // By part, then by cell.
  MemoryRoom memory;
};

// "partition NAME", or what the rest is called in a sentence.
std::string describe_partition(const std::string& name, bool is_only);

// The tightest layouts that fit `usable`: PEs stay inside a NUMA node, with their memory,
// unless that could never be. Pinned parts get no PEs here. Empty if nothing fits.
std::vector<Need> lay_out(const MachineSummary& summary, const Request& request,
                          const UsableResources& usable);

// Why lay_out() found nothing, and what to change.
std::string refusal(const MachineSummary& summary, const Request& request,
                    const UsableResources& usable);

// Whether -N counts on each node, and not on the whole host.
bool counts_per_node(const MachineSummary& summary, const Request& request, const Part& part);
unsigned cpus_per_pe(const MachineSummary& summary, const Request& request, const Part& part);
unsigned largest_node(const MachineSummary& summary);

}  // namespace psched::gang
