// The scheduler's records: an application, its owner, and a reservation.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "gang/placement/shape.h"
#include "gang/state/cpu_books.h"

namespace psched::gang {

struct User {
  unsigned launched = 0;
  std::uint64_t next_ticket = 0;  // See PostedList.
};

struct Application {
  Posting posting;
  User* user = nullptr;
  bool launched = false;
  bool suspended = false;
  bool prime = false;
  bool terminated = false;  // Terminate has been sent.

  // While it is posted.
  std::shared_ptr<const Shape> shape;  // None if it can no longer be placed.
  std::optional<std::string> hold;
  std::uint64_t ticket = 0;
  std::uint64_t arrival = 0;
  unsigned overtaken = 0;

  // Once it is launched.
  Places places;
  CpuSet cpus;
  Time started;
  Duration in_slices{};
  MemoryUse claim;  // Its -m, or the provisional charge.
  std::optional<MemoryUse> measured;
  bool asleep = false;
  bool preempted = false;
  bool yielding = false;  // Stopped while memory is short.
  bool told_of_memory = false;
  std::optional<Apid> beneath;   // A prime application has some of its CPUs.
  bool trespassing = false;      // Another user has booked one of its nodes.
  std::optional<unsigned> home;  // Its party.
  Places moving_to;

  struct Malleable {
    bool listening = false;  // It has sent its first adapted().
    unsigned fixed = 0;      // The width that an administrator set.
    Places offered;          // The Adapt that it has yet to answer.
    Time asked;
    std::optional<Time> could_grow_since;
  } malleable;

  // What the books hold for it.
  CpuEntry entry;
  MemoryUse charge;

  Apid apid() const { return posting.apid; }
  const Request& request() const { return posting.request; }
  bool moving() const { return !moving_to.empty(); }
  // It has a -cc list.
  bool pinned() const {
    return std::ranges::any_of(request().parts, [](const Part& p) { return !p.pinned.empty(); });
  }
  // It takes turns, unless it is asleep.
  bool runnable() const {
    return !(suspended || preempted || yielding || beneath || trespassing || moving());
  }
  std::optional<Duration> time_left() const {
    if (!request().time) return std::nullopt;
    return std::max(*request().time - in_slices, Duration::zero());
  }
};

// Slots and memory that only the postings which name it may use.
struct Holding {
  Posting posting;
  CpuEntry entry;
  MemoryUse memory;
  bool limits_memory = false;  // It was made with a size, which its applications must share.
  CpuSet taken;
  MemoryUse drawn;
  unsigned applications = 0;  // Posted or launched.

  MemoryUse undrawn() const;
};

}  // namespace psched::gang
