// Keeps every thread of an apteam on the CPUs that its PE has. Changing a cpuset makes some kernels
// forget each thread's own affinity, so these note it first and put it back afterwards.
#pragma once

#include <map>
#include <vector>

#include "gang/api/request.h"
#include "kernel_iface/apteam.h"

namespace psched::migrate {

// Old CPU to new, for two placements of the same shape.
using CpuMap = std::map<Cpu, Cpu>;
CpuMap match_cpus(const gang::Places& from, const gang::Places& to);
// `otherwise` if none of them has a match.
CpuSet translate(const CpuSet& cpus, const CpuMap& map, const CpuSet& otherwise);

// Moves each thread to the CPUs that match its own, within a cpuset that also admits `tolerated`.
// If it throws, every thread is where it was. Unless the apteam is frozen, a thread that starts
// meanwhile is bound by the cpuset alone.
void repin(const kernel::Apteam& team, const gang::Places& from, const gang::Places& to,
           const CpuSet& tolerated);

// For when there is no telling where threads were: after a resize, or a move that a crash cut
// short. A thread that is within its PE's place stays, and the others get all of that place.
void rebind(const kernel::Apteam& team, const std::vector<pid_t>& pes, const gang::Places& places);

// A runtime may pin a new thread to a CPU that the application had at `first`, before it moved.
// This moves such threads to the matching CPUs of `current`.
void repin_new_threads(const kernel::Apteam& team, const gang::Places& first,
                       const gang::Places& current);

}  // namespace psched::migrate
