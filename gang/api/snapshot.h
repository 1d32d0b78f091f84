// What the daemon publishes for anyone to read. All text in it is safe to print.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "config/fields.h"
#include "gang/api/capacity.h"
#include "gang/api/charge.h"
#include "gang/api/estimate.h"
#include "gang/api/request.h"

namespace psched::gang {

PSCHED_ENUM(AppState, posted, running, waiting, migrating, suspended);
PSCHED_ENUM(NodeState, up, admindown);
// Whom a node takes: any application, only batch jobs' ones, or only the others.
PSCHED_ENUM(NodeRole, any, batch, interactive);

// What xtprocadmin sets.
struct NodeAttributes {
  NodeState state = NodeState::up;
  NodeRole role = NodeRole::any;
  std::array<std::string, 4> labels;

  bool operator==(const NodeAttributes&) const = default;
  PSCHED_FIELDS(state, role, labels)
};

// Who took a node or a GPU down, when, and why.
struct Drain {
  std::string by;
  std::string reason;
  WallTime when;
  PSCHED_FIELDS(by, reason, when)
};

struct NodeStatus {
  Nid nid = 0;
  std::string name;
  std::vector<Cpu> cpus;  // In hwloc's order.
  unsigned cores = 0;
  unsigned clock_mhz = 0;
  NumaSet numa;
  Bytes memory = 0;
  Bytes memory_reserved = 0;  // Reserved, and used by no application.
  Bytes memory_charged = 0;   // To the applications on it, as declared or as measured.
  NodeAttributes attributes;
  std::string partition;
  // For each of `cpus`: the share of it, from 0 to 1, that processes outside psched take.
  std::vector<double> outside_load;
  std::optional<Drain> drain;  // While it is down.

  PSCHED_FIELDS(nid, name, cpus, cores, clock_mhz, numa, memory, memory_reserved, memory_charged,
                attributes, partition, outside_load, drain)
};

// As ALPS's `Cmd[n]` line. Arguments and environment are never published.
struct CommandStatus {
  std::string program;
  unsigned pes = 0;
  unsigned depth = 0;
  unsigned pes_per_node = 0;
  Bytes memory_per_pe = 0;

  PSCHED_FIELDS(program, pes, depth, pes_per_node, memory_per_pe)
};

struct LimitStatus {
  std::string name;    // "pmppmem"
  std::string value;   // "1gb"
  std::string source;  // "job 5.sdb"

  PSCHED_FIELDS(name, value, source)
};

struct MoveStatus {
  NodeSet from;
  NodeSet to;
  Bytes moved = 0;
  Bytes total = 0;

  PSCHED_FIELDS(from, to, moved, total)
};

// Whose word it is that an application is, or is not, run as a gang.
PSCHED_ENUM(DecidedBy, measurement, option, site, kernel);

struct Treatment {
  // It has its CPUs to itself in its turns. Otherwise it shares them with others of its kind.
  bool gang = true;
  DecidedBy decided_by = DecidedBy::site;
  // Of its CPUs' time, the part that it has lately had.
  std::optional<double> share;
  CpuSet pool;  // Where the kernel may run it meanwhile, if beyond its places.

  PSCHED_FIELDS(gang, decided_by, share, pool)
};

// The detached job that an application is a run of.
struct TaskOf {
  Apid job{};
  std::optional<std::uint32_t> index;  // In its array.
  PSCHED_FIELDS(job, index)
};

struct AppStatus {
  Apid apid{};
  UserId uid = 0;
  std::uint32_t gid = 0;
  std::string user;
  std::vector<CommandStatus> commands;
  AppState state = AppState::posted;
  std::string reason;  // Why it is not running, or that it is asleep.
  std::string domain;  // "IA" or "BA".
  std::vector<LimitStatus> limits;
  std::string job;
  int session = 0;
  // The reservation that it runs in, or a number of its own, as in ALPS.
  ResId resid{};
  std::string partition;
  int priority = 0;
  bool prime = false;
  Places places;
  std::vector<int> pids;  // By PE number; empty until the PEs are started.
  Time posted;
  std::optional<Time> started;
  Duration in_slices{};
  std::optional<Duration> time_limit;
  Bytes resident = 0;
  Charge charge;  // For a posted one, what it waits for.
  // Of its anonymous and shared memory, the part on its own NUMA nodes, where measured.
  std::optional<double> local_share;
  unsigned migrations = 0;
  std::optional<MoveStatus> move;
  std::optional<Treatment> treatment;  // Once it is launched.
  Estimate estimate;
  std::optional<TaskOf> task;
  unsigned gpus_wanted = 0;
  std::vector<unsigned> gpus;  // The indexes of those that it has.

  PSCHED_FIELDS(apid, uid, gid, user, commands, state, reason, domain, limits, job, session, resid,
                partition, priority, prime, places, pids, posted, started, in_slices, time_limit,
                resident, charge, local_share, migrations, move, treatment, estimate, task,
                gpus_wanted, gpus)
};

// Places that are kept for a batch job: through BASIL, or as psched_fit's promise.
struct Reservation {
  ResId id{};
  Apid apid{};  // ALPS numbers a reservation among the applications too.
  UserId uid = 0;
  std::string user;
  std::string account;
  std::string job;
  Request request;
  Places places;
  std::optional<int> session;  // Set once it is confirmed.
  bool switched_out = false;
  bool released = false;  // It goes when its last application has ended.
  WallTime made;
  std::optional<WallTime> promised_until;  // Only for a promise.

  PSCHED_FIELDS(id, apid, uid, user, account, job, request, places, session, switched_out, released,
                made, promised_until)
};

// Nodes that only one user may use for a time: an advance reservation.
struct Booking {
  ResId id{};
  UserId uid = 0;
  std::string user;
  NodeSet nodes;
  WallTime start;
  WallTime end;

  PSCHED_FIELDS(id, uid, user, nodes, start, end)
};

struct Counters {
  std::uint64_t placed = 0;
  std::uint64_t exited = 0;
  std::uint64_t confirmed = 0;
  std::uint64_t migrations = 0;
  std::uint64_t switches = 0;
  std::uint64_t missed_freezes = 0;
  // From the first freeze to the last thaw, over the recent switches.
  Duration switch_median{};
  Duration switch_p99{};

  PSCHED_FIELDS(placed, exited, confirmed, migrations, switches, missed_freezes, switch_median,
                switch_p99)
};

// A user who has applications, or whose past use is remembered.
struct UserStatus {
  UserId uid = 0;
  std::string user;
  double weight = 1;
  double past_use_seconds = 0;  // CPU time, each second of it faded by /Gang/HalfLife.
  double past_use_factor = 1;   // What that makes of their weight.
  // Their part of the machine, from 0 to 1, among those who want it now. None if they do not.
  std::optional<double> share;
  // Since the daemon started: by their applications, and by their processes that bypass aprun.
  double cpu_seconds = 0;
  double outside_seconds = 0;
  double gpu_seconds = 0;  // For which they have held a GPU, or as much in parts.
  PSCHED_FIELDS(uid, user, weight, past_use_seconds, past_use_factor, share, cpu_seconds,
                outside_seconds, gpu_seconds)
};

// A process that bypasses aprun, and loads the CPUs that psched manages.
struct OutsideProcess {
  int pid = 0;
  UserId uid = 0;
  std::string user;
  std::string command;
  double load = 0;           // In CPUs, with that of its short-lived children.
  bool controlled = false;   // It takes turns with the gangs; see /Outside/Control.
  std::optional<Apid> apid;  // It does so as a part of this application.
  PSCHED_FIELDS(pid, uid, user, command, load, controlled, apid)
};

struct GpuHolder {
  Apid apid{};
  std::string user;
  Bytes part = 0;  // Zero for the whole.
  std::optional<Bytes> memory_used;
  std::optional<Time> idle_since;
  GpuParking parking = GpuParking::no;
  PSCHED_FIELDS(apid, user, part, memory_used, idle_since, parking)
};

// A process that computes on a GPU that it has not been given.
struct GpuOutsider {
  int pid = 0;
  std::string user;  // Both are empty if it is in another pid namespace.
  std::string command;
  std::optional<Bytes> memory_used;
  PSCHED_FIELDS(pid, user, command, memory_used)
};

// What is missing here, the driver does not say.
struct GpuStatus {
  unsigned index = 0;
  GpuId uuid;
  std::string name;
  std::string bus;
  CpuSet near;
  GpuState state = GpuState::up;
  std::optional<Bytes> memory;
  std::optional<Bytes> memory_used;
  std::optional<unsigned> percent_busy;
  std::optional<Drain> drain;
  std::vector<GpuHolder> holders;
  std::vector<GpuOutsider> outsiders;
  PSCHED_FIELDS(index, uuid, name, bus, near, state, memory, memory_used, percent_busy, drain,
                holders, outsiders)
};

struct Snapshot {
  std::string version;
  std::string host;
  std::string backend;
  // What this daemon cannot enforce, a sentence each.
  std::vector<std::string> caveats;
  bool personal = false;
  int daemon_pid = 0;
  Apid last_apid{};
  Time up_since;
  // The same moment on both clocks, to turn one into the other.
  Time taken;
  WallTime taken_wall;
  Duration slice{};
  bool slice_is_tuned = false;
  std::vector<NodeStatus> nodes;
  std::vector<AppStatus> posted;    // In the order in which they would be launched.
  std::vector<AppStatus> launched;  // By apid.
  // The gangs that run in each slice. Those that share without turns may have CPUs in common.
  std::vector<std::vector<Apid>> parties;
  std::vector<Reservation> reservations;
  std::vector<Booking> bookings;
  Counters counters;
  std::vector<UserStatus> users;        // By uid.
  std::vector<OutsideProcess> outside;  // The heaviest, in order.
  unsigned jobs = 0;  // Detached ones that have not ended. The daemon lists them on request.
  std::vector<GpuStatus> gpus;

  WallTime wall_time(Time when) const { return taken_wall + (when - taken); }

  PSCHED_FIELDS(version, host, backend, caveats, personal, daemon_pid, last_apid, up_since, taken,
                taken_wall, slice, slice_is_tuned, nodes, posted, launched, parties, reservations,
                bookings, counters, users, outside, jobs, gpus)
};

}  // namespace psched::gang
