// The scheduler's record of one application. Only State and its ledgers change a record; everyone
// else is handed a const one.
#pragma once

#include <algorithm>
#include <climits>
#include <memory>
#include <optional>
#include <string>

#include "gang/placement/shape.h"
#include "gang/state/account.h"
#include "gang/state/cpu_ledger.h"
#include "gang/state/earmark.h"
#include "gang/state/footprint.h"
#include "gang/state/job.h"

namespace psched::gang {

// Where a gang ranks among its owner's; see deferral.h.
struct Standing {
  enum class Age : unsigned char { young, brief, middle, old };

  Age age = Age::young;
  bool deferred = false;    // It is at home in no party.
  double weight = 1;        // In its owner's time.
  bool overdue = false;     // It has waited for a day in all.
  unsigned cpus_ahead = 0;  // How many are taken by the gangs that would defer it.
};

// A parked application gives its memory back and goes on later.
enum class Parked : unsigned char { no, in_swap, being_saved };

// An application's GPUs, and what it does with them.
struct GpuHold {
  GpuIds ids;
  bool idle = false;  // It has computed nothing for a while.
  Bytes in_use = 0;   // Of their memory.
  GpuParking parking = GpuParking::no;
  Time since;               // Of its launch, or the end of its last transfer.
  Time unparkable_until;    // The driver has failed to save it.
  Apid lent_to{};           // While it is parked: who alone may take its GPU; else itself.
  Bytes least_charge = 0;   // While it is parked: its own memory and its GPU's.
  bool is_on_loan = false;  // Another was parked for it.

  bool is_away() const { return parking == GpuParking::away; }
};

struct Application {
  Posting posting;
  Account* user = nullptr;
  std::shared_ptr<Job> job;
  std::vector<std::shared_ptr<Pool>> pools;
  Amounts demand;
  bool detached = false;
  bool may_swap = true;
  bool may_grow = true;
  // Of its owner's applications with the same program and subject, and with the same program.
  std::shared_ptr<SizeHistory> command_sizes;
  std::shared_ptr<SizeHistory> program_sizes;
  Prediction predicted;
  std::uint64_t arrival = 0;  // How many were posted before it.
  bool is_short = false;      // By that prediction.
  bool launched = false;
  bool suspended = false;
  bool prime = false;
  bool terminated = false;          // Terminate has been sent.
  std::optional<std::string> hold;  // The caller's reason for keeping it posted.

  // While it is posted.
  std::shared_ptr<const Shape> shape;  // None if it can no longer be placed.
  int overtaken = 0;                   // By those that count against /Gang/Overtakes.

  // Once it is launched.
  Places places;
  CpuSet cpus;
  Time started;
  Duration in_slices{};
  Time charged_until;         // For its CPU time.
  MemoryUse expected_memory;  // Its -m, what is kept for it, or the provisional charge.
  std::optional<MemoryUse> measured_memory;
  Footprint footprint;
  // It has lately used next to no CPU time, so it may be waiting for another and never end.
  bool idle = false;
  Duration idle_test_began{};  // In slices.
  Duration cpu_time_in_test{};
  bool asleep = false;
  std::optional<Activity> activity;
  bool unweighted = false;  // It has no group under the kernel's CPU controller.
  // By its activity or its owner's word, and as far as the site and the kernel allow.
  bool independent = false;
  std::optional<Duration> switch_cost;
  std::optional<unsigned> home;  // The party in which it is a resident, while it takes turns.
  Standing standing;
  Duration in_slices_at_waking{};
  GpuHold gpus;
  bool feeds_gpus = false;  // So it takes no turns, in which they would idle.

  // What keeps a launched application from running, besides suspension. Several may hold at once.
  bool preempted = false;
  bool stopped_for_memory = false;
  Parked parked = Parked::no;
  std::optional<Apid> blocked_by_prime;  // That application has some of its CPUs.
  bool blocked_by_booking = false;       // Another user has booked one of its nodes.
  Places moving_to;
  bool runs_while_moving = false;

  const Pool* short_pool =
      nullptr;  // For which it was last stopped or parked; null is the machine.
  Bytes charge_when_parked = 0;
  std::optional<Time> unparked;
  Time unsavable_until;  // Its checkpoint has failed.

  struct Malleable {
    bool listening = false;  // It has sent its first adapted().
    unsigned fixed = 0;      // The width that an administrator set.
    Places offered;          // The Adapt that it has yet to answer.
    Time offered_at;
  } malleable;

  // What the ledgers count for it.
  Duration listed_left{};
  CpuUse cpu_use;
  MemoryUse charge;
  Amounts counted;
  CpuSet awake_on;

  Apid apid() const { return posting.apid; }
  const Request& request() const { return posting.request; }
  // Its priority, with prime above every priority.
  int rank() const { return prime ? INT_MAX : std::min(request().priority, INT_MAX - 1); }
  bool is_eligible() const { return shape && !hold && !suspended && !terminated; }
  bool moving() const { return !moving_to.empty(); }
  // Another application or user has its CPUs or its memory for now.
  bool displaced() const {
    return preempted || waits_for_memory() || blocked_by_prime || blocked_by_booking ||
           gpus.is_away();
  }
  bool can_be_preempted() const {
    return !prime && !posting.reservation && !moving() && !request().exclusive && gpus.ids.empty();
  }
  bool waits_for_memory() const { return stopped_for_memory || parked == Parked::in_swap; }
  // It is growing, and nothing but a lack of memory keeps it from running.
  bool is_racing() const {
    return footprint.growing && parked == Parked::no && !suspended && !preempted &&
           !blocked_by_prime && !blocked_by_booking && !gpus.is_away() && !terminated;
  }
  // It may be expected to end, and so to free its memory.
  bool is_at_work() const { return !measured_memory || !(idle || suspended); }
  // It is ended if it outgrows its -m, so its charge is all that it will ever take.
  bool is_bounded() const {
    return posting.memory_as_given.empty() &&
           std::ranges::count(request().parts, Bytes{0}, &Part::memory_per_pe) == 0;
  }
  bool is_in_array() const { return detached && job && job->ages_as_one; }
  // It takes turns, unless it is asleep or deferred.
  bool runnable() const { return !suspended && !displaced() && (!moving() || runs_while_moving); }
  bool competes() const { return runnable() && !asleep; }
  // The CPUs that it would keep busy.
  double load() const {
    if (asleep || suspended) return 0;
    const double width = cpus.size();
    return independent && activity ? std::min(activity->load, width) : width;
  }
  std::optional<Duration> time_left() const {
    if (!request().time) return std::nullopt;
    return std::max(*request().time - in_slices, Duration::zero());
  }
  // One that has outlived its prediction is expected to run for as long again.
  Duration expected_left() const {
    if (!runnable()) return Duration::max();
    const Duration left = predicted.time > in_slices ? predicted.time - in_slices : in_slices;
    return std::min(left, time_left().value_or(left));
  }
  // What its age goes by.
  Duration time_had() const {
    return job && job->ages_as_one ? job->in_slices : in_slices - in_slices_at_waking;
  }
};

// How many times as much time it earns by its priority, and by being overdue.
double priority_factor(const Application& app);

// These two throw with the reason.
void check_can_move(const Application& app);
void check_is_malleable(const Application& app);

// The memory that a move would take to other NUMA nodes.
Bytes bytes_to_move(const Application& app, const Places& to);

}  // namespace psched::gang
