// What an application asks for, and the places that it gets.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/fields.h"
#include "config/id_set.h"
#include "config/units.h"
#include "gang/api/activity.h"
#include "gang/api/gpus.h"

namespace psched::gang {

// One program of an aprun line. A count of zero means that its flag was not given.
struct Part {
  unsigned pes = 1;               // -n; the most, for a malleable application.
  unsigned depth = 1;             // -d
  unsigned pes_per_node = 0;      // -N
  unsigned pes_per_numa = 0;      // -S
  unsigned threads_per_core = 0;  // -j
  unsigned numa_per_node = 0;     // -sn
  Bytes memory_per_pe = 0;        // -m
  std::optional<NodeSet> nodes;   // -L, -l
  NodeSet excluded;               // -E
  std::optional<NumaSet> numa;    // -sl
  std::vector<CpuSet> pinned;     // -cc LIST: successive PEs' exact CPUs, repeated as needed.
  std::vector<std::string> hard_labels;  // -h
  std::vector<std::string> soft_labels;  // -s
  std::string architecture;              // -a

  bool operator==(const Part&) const = default;
  PSCHED_FIELDS(pes, depth, pes_per_node, pes_per_numa, threads_per_core, numa_per_node,
                memory_per_pe, nodes, excluded, numa, pinned, hard_labels, soft_labels,
                architecture)
};

struct Request {
  std::vector<Part> parts;
  bool msp = false;               // --msp: depth counts MSPs.
  bool accelerated = false;       // -A
  bool exclusive = false;         // -F exclusive: no other application on its nodes.
  bool strict_memory = false;     // -ss
  unsigned specialized_cpus = 0;  // -r: CPUs of each node that it leaves to the system.
  // The fewest PEs that a malleable application runs with; zero for a rigid one.
  unsigned least_pes = 0;
  std::optional<Duration> time;  // --time
  int priority = 0;              // Higher goes first. Only administrators go above zero.
  std::string partition;         // Empty: the first that admits the user and fits.
  // None takes those of its batch job, if that has any.
  std::optional<GpuRequest> gpus;
  bool parkable = false;  // Its GPU may be lent to a short application.

  unsigned gpu_count() const { return gpus ? gpus->count : 0; }
  unsigned pes() const {
    unsigned total = 0;
    for (const Part& part : parts) total += part.pes;
    return total;
  }
  // In CPUs, or under --msp in MSPs.
  unsigned width() const {
    unsigned total = 0;
    for (const Part& part : parts) total += part.pes * part.depth;
    return total;
  }
  // Whether any part gave a -cc list.
  bool pinned() const {
    return std::ranges::any_of(parts, [](const Part& part) { return !part.pinned.empty(); });
  }
  // Whether any part gave -m.
  bool declares_memory() const {
    return std::ranges::any_of(parts, [](const Part& part) { return part.memory_per_pe > 0; });
  }
  bool operator==(const Request&) const = default;
  PSCHED_FIELDS(parts, msp, accelerated, exclusive, strict_memory, specialized_cpus, least_pes,
                time, priority, partition, gpus, parkable)
};

// Where one PE runs.
struct Place {
  Nid nid = 0;      // Of its first CPU.
  NumaId numa = 0;  // Where its memory belongs; always a NUMA node that has some.
  // A move takes what ran on the i-th of these to the i-th of the new place.
  std::vector<Cpu> cpus;

  bool operator==(const Place&) const = default;
  PSCHED_FIELDS(nid, numa, cpus)
};

// By PE number. A malleable application has one for each PE that is at work.
using Places = std::vector<Place>;

inline CpuSet cpus_of(const Places& places) {
  CpuSet cpus;
  for (const Place& place : places) {
    for (const Cpu cpu : place.cpus) cpus.insert(cpu);
  }
  return cpus;
}

inline NodeSet nodes_of(const Places& places) {
  NodeSet nodes;
  for (const Place& place : places) nodes.insert(place.nid);
  return nodes;
}

inline NumaSet numa_of(const Places& places) {
  NumaSet numa;
  for (const Place& place : places) numa.insert(place.numa);
  return numa;
}

// Resident bytes on each NUMA node.
using MemoryUse = std::map<NumaId, Bytes>;

// A request with who makes it: all that the scheduler knows of an application when it is posted.
struct Posting {
  Apid apid{};
  Request request;
  UserId uid = 0;
  std::string user;
  std::vector<std::string> groups;
  bool batch = false;  // From a batch job; node roles tell these from interactive ones.
  // The CPUs that its batch job is confined to, if any.
  std::optional<CpuSet> confined;
  // It runs in this reservation, and never goes beyond it.
  std::optional<ResId> reservation;
  // The batch job's id, if the application has parts on other hosts that must run in step.
  std::optional<std::uint64_t> spanning_job;
  Time posted;
  Coupling coupling = Coupling::measured;
  std::string program;  // The first one's name, by which its run time is predicted.
  // A hash of its first argument, which tells `python a.py` from `python b.py` when its size is
  // predicted.
  unsigned subject = 0;
  // Where a limit has replaced what was asked for: each part's -m as given, and the limit that
  // gave it its time.
  std::vector<Bytes> memory_as_given;
  std::string time_source;
  // The applications that it was started from, the outermost first. They may be waiting for it.
  std::vector<Apid> parents;
  GpuIds job_gpus;     // If a batch system has given its job certain GPUs, it gets no others.
  bool found = false;  // It was started without aprun, and psched has found it running.

  bool nested() const { return !parents.empty(); }
  PSCHED_FIELDS(apid, request, uid, user, groups, batch, confined, reservation, spanning_job,
                posted, coupling, program, subject, memory_as_given, time_source, parents, job_gpus,
                found)
};

PSCHED_ENUM(Fit, now, later, never);

// Whether a request would be launched at once, would wait, or would be refused.
struct FitResult {
  Fit fit = Fit::now;
  std::string reason;  // Unless it fits now: why not, and for `never` what to change.
  Places places;       // Where it would go; for `later`, where on the emptied machine.

  PSCHED_FIELDS(fit, reason, places)
};

}  // namespace psched::gang
