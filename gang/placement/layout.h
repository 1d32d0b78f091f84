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
void check_request(const Outline& outline, const Request& request, unsigned gasids);

// A malleable application is judged at its least width.
unsigned least_pes(const Request& request, const Part& part);
std::uint64_t least_cpus(const Outline& outline, const Request& request);
// Whether it gave -m.
bool claims_memory(const Request& request);
// The claim, or the provisional charge.
Bytes memory_per_pe(const Outline& outline, const Request& request, const Part& part);
Bytes least_memory(const Outline& outline, const Request& request);

// The part of the empty machine that a request may use.
struct Territory {
  std::string name = "this machine";
  std::vector<std::vector<unsigned>> units;  // By part, then by cell.
  MemoryRoom memory;
};

// "partition NAME", or what the rest is called in a sentence.
std::string describe_partition(const std::string& name, bool is_only);

// The tightest layouts that fit the territory: PEs stay inside a NUMA node, with their memory,
// unless that could never be. Pinned parts get no PEs here. Empty if nothing fits.
std::vector<Need> lay_out(const Outline& outline, const Request& request,
                          const Territory& territory);

// Why lay_out() found nothing, and what to change.
std::string refusal(const Outline& outline, const Request& request, const Territory& territory);

// Whether -N counts on each node, and not on the whole host.
bool counts_per_node(const Outline& outline, const Request& request, const Part& part);
unsigned cpus_per_pe(const Outline& outline, const Request& request, const Part& part);
unsigned largest_node(const Outline& outline);

}  // namespace psched::gang
