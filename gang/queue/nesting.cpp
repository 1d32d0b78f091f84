#include "gang/queue/nesting.h"

#include <algorithm>
#include <set>
#include <utility>

#include "config/error.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

std::optional<std::string> pool_shortage(const Application& app, Applications staying) {
  for (const auto& pool : app.pools) {
    Amounts used;
    for (const Application* other : staying) {
      if (pool->launched.contains(other->apid())) used += other->counted;
    }
    if (const Limit* limit = pool->refuses(used, app.demand);
        limit != nullptr && use_of(limit->resource) == Use::held) {
      return fmt::format("room under the limit of {}, {}", pool->name, limit->words);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Places> place_within(const State& state, Posting posting, const CpuSet& cpus) try {
  if (cpus.empty()) return std::nullopt;
  for (Part& part : posting.request.parts) part.memory_per_pe = 0;
  const Shape shape(state.machine(), state.site(), posting, Bounds{"its application", cpus});
  return place_alone(state, shape, {cpus, state.site().summary().memory});
} catch (const Error&) {
  return std::nullopt;
}

// Any parent of a posted application may be waiting for it, and all others are taken to end. So if
// each newcomer fits beside all such parents, the latest can always start, and the rest in turn.
std::optional<std::string> deadlock_of(const State& state, const Application& app) {
  const Posting& posting = app.posting;
  std::set<Apid> parents(posting.parents.begin(), posting.parents.end());
  for (const auto& [key, line] : state.posted().lines()) {
    for (const Line::Entry& entry : line.entries()) {
      const std::vector<Apid>& theirs = entry.app->posting.parents;
      parents.insert(theirs.begin(), theirs.end());
    }
  }
  std::vector<const Application*> staying;
  std::ranges::copy_if(state.launched(), back_inserter(staying),
                       [&](const Application* other) { return parents.contains(other->apid()); });

  if (auto lack = lack_beside(state, *app.shape, staying)) return lack;
  return pool_shortage(app, staying);
}

}  // namespace psched::gang
