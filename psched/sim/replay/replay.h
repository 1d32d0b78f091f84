// Runs a workload under one policy, and says when each job ended.
#pragma once

#include <atomic>
#include <map>
#include <vector>

#include "config/hardware.h"
#include "config/settings.h"
#include "limits/database.h"
#include "psched/sim/replay/memory_model.h"
#include "psched/sim/traces/workload.h"

namespace psched::sim {

PSCHED_ENUM(Policy, fcfs, easy, gang);

// What the gang policy is charged, and what it assumes of jobs where a trace is silent.
struct Costs {
  Duration gang_switch = std::chrono::microseconds(150);
  Duration move = std::chrono::milliseconds(2);
  Bytes moved_per_second = kGiB;
  Bytes parked_per_second = 500 * kMiB;  // Each way.
  // What a job has on each of its GPUs, and how fast that is parked or brought back.
  Bytes gpu_memory = 40 * kGiB;
  Bytes gpu_parked_per_second = 5 * kGiB;
  Duration resize = std::chrono::seconds(1);
  // A malleable job runs on this many times fewer or more CPUs than it asked for, at the speed
  // that Amdahl's law gives it if it is this efficient at the width that it asked for.
  unsigned malleable_range = 4;
  double efficiency = 0.9;
};

struct Scenario {
  Policy policy = Policy::gang;
  unsigned cpus = 0;
  unsigned cpus_per_node = 0;
  bool counts_gpus = false;  // Each CPU comes with a GPU, and a job takes as many of either.
  Settings settings;
  Costs costs;
  MemoryModel memory;
  // The rest is for the gang policy alone.
  limits::Database limits;
  std::map<std::string, double> weights;  // By user, in place of the limits file's.
  unsigned swap_percent = 0;              // Of the memory.
  unsigned array_limit = 0;               // Every array's %N, if it has one.
};

// A level of use that holds from this time until the next step's.
struct UseStep {
  Duration from{};
  double busy_cpus = 0;
};

struct Outcome {
  std::vector<Duration> ended;  // By job.
  // By job: the end that its owner was told to expect at its submission, if any.
  std::map<std::size_t, Duration> estimated_ends;
  std::vector<UseStep> use;
  // By user, under the gang policy: the CPU seconds that they got while every user had jobs enough
  // for their part of the machine.
  std::map<std::string, double> contended_seconds;
  std::uint64_t switches = 0;
  std::uint64_t migrations = 0;
  std::uint64_t resizes = 0;
  std::uint64_t parkings = 0;
};

// Counts the jobs that have ended, for another thread to show.
using Progress = std::atomic<std::uint64_t>;

// The baselines: each job has its CPUs to itself, and any CPUs will do.
Outcome replay_batch(const Workload& workload, const Scenario& scenario, Progress& progress);
// psched's own scheduler, rotation and balancer.
Outcome replay_gang(const Workload& workload, const Scenario& scenario, Progress& progress);

// The simulated machine: like nodes, and a smaller last one for what remains.
Hardware hardware_for(const Scenario& scenario);

}  // namespace psched::sim
