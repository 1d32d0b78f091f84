// All that the guardian, or the next daemon, needs to know of one application.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gang/api/request.h"
#include "kernel_iface/apteam.h"
#include "psched/allocations/allocations.h"
#include "psched/daemon/storage/checkpoint_record.h"
#include "psched/protocol/records.h"

namespace psched::daemon {

// Who has suspended an application. It runs when nobody has.
struct Suspension {
  bool terminal = false;
  bool owner = false;
  bool administrator = false;
  bool batch = false;
  // These two are not stored: they last only as long as the daemon does.
  bool checkpoint = false;  // CRIU is at work on it.
  bool shutdown = false;    // It is posted, and everything has been checkpointed.

  bool any() const { return terminal || owner || administrator || batch || checkpoint || shutdown; }
  // Its owner cannot lift it.
  bool imposed() const { return administrator || batch; }
  PSCHED_FIELDS(terminal, owner, administrator, batch)
};

// As "suspended by an administrator", with the way out.
std::string describe(const Suspension& suspension);

// An aprun that runs its PEs on an application's own CPUs.
struct RunningStep {
  kernel::ProcessId aprun;
  std::optional<kernel::ProcessId> within;  // The aprun of the step that it was started from.
  // Positions among the CPUs of the application's places. Unlike CPUs, they outlast a move.
  std::vector<unsigned> slots;
  // The rest is for srun's steps alone.
  std::optional<unsigned> number;
  bool holds = false;  // Other numbered steps wait for its slots.
  Bytes memory = 0;
  std::optional<kernel::ProcessId> guest;  // Its shepherd, if its aprun is outside the apteam.
  // The positions of those of the application's GPUs that it has asked for.
  std::optional<std::vector<unsigned>> gpus;
  bool holds_gpus = false;
  PSCHED_FIELDS(aprun, within, slots, number, holds, memory, guest, gpus, holds_gpus)
};

// From before the state of an application's GPU goes to the host's memory, until it is back.
struct ParkedGpu {
  std::vector<kernel::ProcessId> processes;
  Bytes charge = 0;  // As in gang::TransferGpu.
  Bytes size = 0;    // Of that state.
  std::optional<Time> away_since;
  PSCHED_FIELDS(processes, charge, size, away_since)
};

// How the ending of a found job starts if its processes live on.
inline constexpr const char* kLetGo = "let go: ";

struct AppRecord {
  unsigned version = 0;  // Counts the times that it has been saved.
  std::string boot;
  gang::Posting posting;
  allocations::Constraints constraints;
  std::vector<std::string> programs;
  std::uint32_t gid = 0;
  int session = 0;
  bool pins_itself = false;
  bool floats = true;
  bool slurm_rules = false;
  WallTime posted;
  kernel::Origin origin;

  std::optional<gang::TaskOf> task;  // Of a detached job.
  unsigned most_at_once = 0;         // That job's %N, if it has one.
  bool is_slot = false;              // It runs many of that job's tasks; see jobs/slots.h.
  Duration task_began{};             // In a slot's time in slices. Its time limit counts from here.
  bool listed = false;               // It is an attached job, whose id is its apid.
  // None for a Slurm step, or for a detached job's task until it is placed.
  std::optional<kernel::ProcessId> aprun;
  // Until it is launched, this has only a step's tasks.
  kernel::ApteamRecord team;
  gang::Places places;
  gang::Places first_places;
  // Its threads may be anywhere, as in the middle of a move.
  bool needs_rebind = false;
  std::vector<int> pids;
  std::optional<Time> started;
  Duration in_slices{};
  Bytes peak_memory = 0;
  unsigned migrations = 0;
  Suspension suspension;
  bool prime = false;
  CheckpointRecord checkpoint;
  std::vector<RunningStep> steps;
  unsigned numbered_steps = 0;
  bool out_of_memory = false;  // It has lost a process to a limit on memory, or to a shortage.
  // It has whatever GPUs Slurm or PBS has given its job, and psched neither counts nor hides them.
  bool keeps_job_gpus = false;
  std::optional<std::vector<protocol::GrantedGpu>> gpus;  // As in protocol::Start.
  std::optional<ParkedGpu> parked_gpu;
  Duration time_without_gpu{};
  // Its place in the queue, while a checkpoint parks it. It is not stored.
  std::optional<std::uint64_t> arrival;

  // Why the daemon is ending it, if it is. The guardian takes this as an order to kill.
  std::string termination_reason;
  std::string signalled;          // Who else last asked it to end, and why.
  std::optional<WallTime> ended;  // If the guardian saw it end.
  // It is over, and stays in the journal only until this is in the database.
  std::optional<protocol::Account> account;

  // All that there is of it is its image.
  bool is_stored() const { return checkpoint.stored.has_value(); }
  gang::GpuIds gpu_ids() const;
  // A job that was found is let go then. Any other goes on.
  void lose_daemon();
  bool has_gpu(const gang::GpuId& id) const;
  bool awaits_shepherd() const { return aprun && team.roots.empty(); }
  std::optional<gang::TaskOf> in_job() const {
    return listed ? std::optional(gang::TaskOf{posting.apid}) : task;
  }
  // The job's own files say all there is to know of such a one.
  bool awaits_runner() const { return task && !aprun && !is_stored(); }

  // As PSCHED_FIELDS, with the keys that released daemons store.
  using Reflected = void;
  static void each_field(auto& self, auto&& visit) {
    visit("edition", self.version);
    visit("boot", self.boot);
    visit("posting", self.posting);
    visit("terms", self.constraints);
    visit("programs", self.programs);
    visit("gid", self.gid);
    visit("session", self.session);
    visit("pins_itself", self.pins_itself);
    visit("floats", self.floats);
    visit("slurm_rules", self.slurm_rules);
    visit("posted", self.posted);
    visit("origin", self.origin);
    visit("task", self.task);
    visit("most_at_once", self.most_at_once);
    visit("slot", self.is_slot);
    visit("task_began", self.task_began);
    visit("listed", self.listed);
    visit("aprun", self.aprun);
    visit("team", self.team);
    visit("places", self.places);
    visit("first_places", self.first_places);
    visit("unsettled", self.needs_rebind);
    visit("pids", self.pids);
    visit("started", self.started);
    visit("in_slices", self.in_slices);
    visit("peak_memory", self.peak_memory);
    visit("migrations", self.migrations);
    visit("holds", self.suspension);
    visit("prime", self.prime);
    visit("checkpoint", self.checkpoint);
    visit("steps", self.steps);
    visit("numbered_steps", self.numbered_steps);
    visit("out_of_memory", self.out_of_memory);
    visit("keeps_job_gpus", self.keeps_job_gpus);
    visit("gpus", self.gpus);
    visit("parked_gpu", self.parked_gpu);
    visit("time_without_gpu", self.time_without_gpu);
    visit("verdict", self.termination_reason);
    visit("signalled", self.signalled);
    visit("ended", self.ended);
    visit("account", self.account);
  }
};

// Why it has no processes, and what brings it back.
std::string describe_stored(const AppRecord& record);

// Roughly the memory that its request and its programs' names take. It never changes.
Bytes size_of(const AppRecord& record);

// Of its cgroups.
std::string apteam_name(Apid apid);

// Throws unless a daemon could have written it. Acting on one that is wrong could kill a stranger.
void check_record(const AppRecord& record);

}  // namespace psched::daemon
