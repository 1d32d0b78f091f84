// A pool is a set of limits on the sum of some applications: all of the machine's, or those of a
// user, a group, an allocation or a job. An application starts only if it fits each of its pools.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/units.h"
#include "gang/resources/resource.h"

namespace psched::gang {

struct Application;

struct Limit {
  Resource resource{};
  std::uint64_t most = 0;
  std::string words;  // "user_cpus=8 from default in /etc/psched.limits"
};

struct PoolLimits {
  std::string name;  // "user ann". Claims that give the same name share the pool.
  std::vector<Limit> limits;

  const Limit* limit_on(Resource resource) const {
    const auto found = std::ranges::find(limits, resource, &Limit::resource);
    return found == limits.end() ? nullptr : &*found;
  }
  // The first limit that keeps out `more`, while `used` is in use.
  const Limit* refuses(const Amounts& used, const Amounts& more) const {
    for (const Limit& limit : limits) {
      const Resource resource = limit.resource;
      if (more[resource] == 0) continue;
      const std::uint64_t needed = use_of(resource) == Use::held ? more[resource] : 1;
      if (used[resource] + needed > limit.most) return &limit;
    }
    return nullptr;
  }
};

struct Pool : PoolLimits {
  Amounts used;
  std::map<Apid, const Application*> launched;
  unsigned members = 0;
  unsigned posted = 0;  // Without detached tasks.

  using PoolLimits::refuses;
  const Limit* refuses(const Amounts& more) const { return refuses(used, more); }
};

// What an application counts against, besides the machine.
struct Claim {
  // The scheduler works out load, gasids, running and tasks itself.
  Amounts amounts;
  std::vector<PoolLimits> pools;
  // It is a task of a detached job, so nobody waits at a terminal for it to start.
  bool detached = false;
  Apid array{};               // That job's id, if it is an array.
  unsigned most_at_once = 0;  // The array's %N, if it has one.
  bool may_swap = true;       // No limit of its submitter's forbids that.
  bool may_grow = true;       // Every limit on its memory can be raised, to hold its GPU's state.
  // For one that comes back from a checkpoint: its time in slices, and Park::arrival.
  Duration time_had{};
  std::optional<std::uint64_t> arrival;
};

}  // namespace psched::gang
