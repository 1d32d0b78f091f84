// The scheduler's record of one application. Only State and its ledgers change a record; everyone
// else is handed a const one.
#pragma once

#include <algorithm>
#include <climits>
#include <memory>
#include <optional>
#include <string>

#include "gang/placement/shape.h"
#include "gang/state/cpu_ledger.h"
#include "gang/state/sweep.h"

namespace psched::gang {

// What one user's applications add up to.
struct UserTotals {
  unsigned launched = 0;
  double share = 1;  // Their claim against other users; see shares.h.
};

// Issued by the admission policy. Among posted applications of one rank, the lowest goes first.
using Ticket = std::uint64_t;

// Where a gang ranks among its owner's; see young_first.h.
struct Standing {
  unsigned step = 0;          // Zero while it is young.
  bool behind_young = false;  // It is not, and one of the same owner and priority is.
  // It is at home in no party, and runs only as a guest.
  bool deferred = false;
  unsigned cpus_ahead = 0;  // How many are taken by the gangs that would defer it.
};

struct Application {
  Posting posting;
  const UserTotals* user = nullptr;
  std::shared_ptr<Sweep> sweep;  // None if it does not come under that rule.
  bool launched = false;
  bool suspended = false;
  bool prime = false;
  bool terminated = false;          // Terminate has been sent.
  std::optional<std::string> hold;  // The caller's reason for keeping it posted, or stopped.

  // While it is posted.
  std::shared_ptr<const Shape> shape;  // None if it can no longer be placed.
  Ticket ticket = 0;
  std::uint64_t arrival = 0;  // How many were posted before it.

  // Once it is launched.
  Places places;
  CpuSet cpus;
  Time started;
  Duration in_slices{};
  Time charged_until;         // For its CPU time.
  MemoryUse expected_memory;  // Its -m, or the provisional charge.
  std::optional<MemoryUse> measured_memory;
  bool asleep = false;
  std::optional<Activity> activity;
  bool unweighted = false;  // It has no group under the kernel's CPU controller.
  // By its activity or its owner's word, and as far as the site and the kernel allow.
  bool independent = false;
  std::optional<Duration> switch_cost;
  std::optional<unsigned> home;  // The party in which it is a resident, while it takes turns.
  Standing standing;
  double seniority = 1;  // A factor on its turn; see seniority.h.
  Duration in_slices_at_waking{};
  // A short run between two deferrals does not renew these.
  std::optional<Time> deferred_since;
  Duration in_slices_at_deferral{};

  // What keeps a launched application from running, besides suspension. Several may hold at once.
  bool preempted = false;
  bool stopped_for_memory = false;
  std::optional<Apid> blocked_by_prime;  // That application has some of its CPUs.
  bool blocked_by_booking = false;       // Another user has booked one of its nodes.
  Places moving_to;
  bool runs_while_moving = false;

  struct Malleable {
    bool listening = false;  // It has sent its first adapted().
    unsigned fixed = 0;      // The width that an administrator set.
    Places offered;          // The Adapt that it has yet to answer.
    Time offered_at;
  } malleable;

  // What the ResourceLedger counts for it.
  CpuUse cpu_use;
  MemoryUse charge;
  SweepPart sweep_part;

  Apid apid() const { return posting.apid; }
  const Request& request() const { return posting.request; }
  // Its priority, with prime above every priority.
  int rank() const { return prime ? INT_MAX : std::min(request().priority, INT_MAX - 1); }
  bool moving() const { return !moving_to.empty(); }
  // Another application or user has its CPUs or its memory for now.
  bool displaced() const {
    return preempted || stopped_for_memory || (hold && launched) || blocked_by_prime ||
           blocked_by_booking;
  }
  // It takes turns, unless it is asleep or deferred.
  bool runnable() const { return !suspended && !displaced() && (!moving() || runs_while_moving); }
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
};

// How many times as much time its priority earns it.
double priority_factor(const Application& app);

// These two throw with the reason.
void check_can_move(const Application& app);
void check_is_malleable(const Application& app);

// The memory that a move would take to other NUMA nodes.
Bytes bytes_to_move(const Application& app, const Places& to);

}  // namespace psched::gang
