// Values that several messages, and the stored state, have in common.
#pragma once

#include <optional>
#include <string>

#include "config/fields.h"
#include "config/id_set.h"
#include "config/units.h"

namespace psched::protocol {

// A limit on each process, with the words that name it when it is broken.
struct ProcessLimit {
  std::uint64_t value = 0;  // Seconds or bytes.
  std::string name;         // "pmppt=1m from job 5.sdb"
  PSCHED_FIELDS(value, name)
};

// The shepherd sets these as resource limits of the PEs, never above those that it has itself.
// Resident memory is the daemon's to watch.
struct ProcessLimits {
  std::optional<ProcessLimit> cpu_time;
  std::optional<ProcessLimit> file_size;
  std::optional<ProcessLimit> virtual_memory;
  std::optional<ProcessLimit> core_size;
  PSCHED_FIELDS(cpu_time, file_size, virtual_memory, core_size)
};

// What a finished application leaves behind.
struct Account {
  Apid apid{};
  UserId uid = 0;
  std::string user;
  std::string job;
  std::string command;
  unsigned pes = 0;
  NodeSet nodes;  // Its last places.
  CpuSet cpus;
  WallTime posted;
  std::optional<WallTime> started;
  WallTime ended;
  std::optional<Duration> time_limit;
  Duration in_slices{};
  Duration cpu_time{};
  Bytes peak_memory = 0;
  unsigned migrations = 0;
  std::optional<int> status;  // aprun's, if it lived to tell.
  std::string ending;
  PSCHED_FIELDS(apid, uid, user, job, command, pes, nodes, cpus, posted, started, ended, time_limit,
                in_slices, cpu_time, peak_memory, migrations, status, ending)
};

struct HistoryFilter {
  std::string user;
  // Those that were alive at any moment between the two.
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  Apid after{};
  PSCHED_FIELDS(user, since, until, after)
};

PSCHED_ENUM(SpanKind, slice, move);

// A stretch of time in which a gang ran on these CPUs, or moved to them.
struct Span {
  SpanKind kind = SpanKind::slice;
  Apid apid{};
  CpuSet cpus;
  Time start;
  Time end;
  // For a slice that a switch began: how long that switch took.
  std::optional<Duration> switch_took;
  PSCHED_FIELDS(kind, apid, cpus, start, end, switch_took)
};

}  // namespace psched::protocol
