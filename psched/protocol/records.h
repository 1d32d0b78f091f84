// Values that several messages, and the stored state, have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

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

PSCHED_ENUM(GpuVendor, nvidia, amd);

// A GPU that an application has been given.
struct GrantedGpu {
  std::string uuid;
  std::string name;
  GpuVendor vendor = GpuVendor::nvidia;
  unsigned index = 0;      // As psview numbered it then.
  std::string visible_as;  // In CUDA_VISIBLE_DEVICES, or in ROCR_VISIBLE_DEVICES.
  double part = 1;
  PSCHED_FIELDS(uuid, name, vendor, index, visible_as, part)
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
  // Records of schema version 1 lack these two.
  std::string group;  // Its owner's primary group.
  // Its CPUs times its time in slices; if it was exclusive, its nodes' CPUs times its whole run.
  std::optional<double> reserved_seconds;
  std::vector<std::string> gpus;  // Their UUIDs.
  double gpu_seconds = 0;         // For which it held a whole one, or as much in parts.
  PSCHED_FIELDS(apid, uid, user, job, command, pes, nodes, cpus, posted, started, ended, time_limit,
                in_slices, cpu_time, peak_memory, migrations, status, ending, group,
                reserved_seconds, gpus, gpu_seconds)
};

// Something that a person did to an application, a node or the daemon.
struct AuditEntry {
  std::uint64_t serial = 0;  // The database gives it, in order, from 1.
  WallTime when;
  UserId uid = 0;
  std::string by;      // "bob", or "root (logged in as bob)".
  std::string action;  // "suspended application 7"
  std::string reason;  // In their words; may be empty.
  std::optional<Apid> apid;
  std::string owner;  // Of that application.
  PSCHED_FIELDS(serial, when, uid, by, action, reason, apid, owner)
};

// CPU time that one user's processes took outside psched.
struct OutsideUse {
  UserId uid = 0;
  std::string user;
  std::string group;
  WallTime from;  // The start of the quarter of an hour that it falls in.
  double cpu_seconds = 0;
};

struct HistoryFilter {
  std::string user;
  // Those that were alive at any moment between the two.
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  Apid after{};
  std::optional<Apid> apid;  // Only this one.
  PSCHED_FIELDS(user, since, until, after, apid)
};

struct UsageFilter {
  // As each user's time zone cuts them: period n runs from edge n up to edge n + 1.
  static constexpr std::size_t kMostEdges = 4096;
  std::vector<WallTime> edges;
  std::string user;
  bool by_user = true;  // Otherwise a period has one row, with no user or group.
  PSCHED_FIELDS(edges, user, by_user)
};

// What one user, under one group, used in one period. An application's CPU time is spread evenly
// over its run. The rest counts in the period in which it ended.
struct UsageRow {
  unsigned period = 0;
  std::string user;
  std::string group;
  std::uint64_t ended = 0;
  std::uint64_t started = 0;  // Of those. Only these count in the waits and the slowdown.
  double used_seconds = 0;
  double reserved_seconds = 0;
  double outside_seconds = 0;
  double wait_seconds = 0;  // Summed, as the slowdown is.
  double longest_wait_seconds = 0;
  double slowdown = 0;     // Each has max(1, (ended - posted) / max(time in slices, 10 s)).
  Bytes peak_memory = 0;   // Of any one application that ran in the period.
  double gpu_seconds = 0;  // Spread as its CPU time is.
  PSCHED_FIELDS(period, user, group, ended, started, used_seconds, reserved_seconds,
                outside_seconds, wait_seconds, longest_wait_seconds, slowdown, peak_memory,
                gpu_seconds)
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
