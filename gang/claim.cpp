#include "gang/claim.h"

#include <algorithm>
#include <tuple>

#include "gang/resizing.h"

namespace psched::gang {
namespace {

constexpr Duration kUnknownWait = Duration::max();

// By CPU: the time until it has a slot for an ordinary application, or is empty for an exclusive.
std::vector<Duration> waits_by_cpu(const State& state, bool exclusive) {
  std::vector<Duration> waits(state.machine.cpu_limit(), exclusive ? Duration{} : kUnknownWait);
  for (const Application* app : state.launched) {
    if (app->posting.reservation) continue;
    const Duration left = app->runnable() ? app->time_left().value_or(kUnknownWait) : kUnknownWait;
    if (left == kUnknownWait && !exclusive) continue;
    for (const Cpu cpu : app->entry.exclusive.empty() ? app->entry.slots : app->entry.exclusive) {
      waits[cpu] = exclusive ? std::max(waits[cpu], left) : std::min(waits[cpu], left);
    }
  }
  for (const auto& [id, holding] : state.holdings) {
    if (!exclusive) break;
    for (const Cpu cpu : holding.entry.slots) waits[cpu] = kUnknownWait;
  }
  for (const Cpu cpu : exclusive ? state.cpus.unheld() : state.cpus.open()) waits[cpu] = {};
  return waits;
}

std::optional<Duration> longest_wait(const std::vector<Duration>& waits, const CpuSet& cpus) {
  Duration longest{};
  for (const Cpu cpu : cpus) longest = std::max(longest, waits[cpu]);
  // With no wait for CPUs it is waiting for something else, and nobody can say how long.
  if (longest == kUnknownWait || longest == Duration::zero()) return std::nullopt;
  return longest;
}

std::optional<Places> soonest_places(const State& state, const Application& app,
                                     const std::vector<Duration>& waits, const CpuSet& before) {
  const Shape& shape = *app.shape;
  const CpuSet candidates = state.permitted(app.posting) & shape.options.front().cpus;
  // What a malleable application can give up comes next after what is free.
  const CpuSet spare = cpus_to_spare(state, shape.cpus);
  std::vector<std::tuple<Duration, bool, Cpu>> queue;
  queue.reserve(candidates.size());
  for (const Cpu cpu : candidates) {
    queue.emplace_back(spare.contains(cpu) ? std::min(waits[cpu], Duration{1}) : waits[cpu],
                       !before.contains(cpu), cpu);
  }

  Room room{shape.pinned & candidates, state.memory.room_when_empty()};
  for (std::size_t offered = 0, wanted = shape.cpus; offered < queue.size(); wanted *= 2) {
    const std::size_t upto = std::min(wanted, queue.size());
    std::nth_element(queue.begin() + offered, queue.begin() + upto, queue.end());
    for (; offered < upto; ++offered) room.cpus.insert(std::get<Cpu>(queue[offered]));
    if (auto places = state.placer().place(shape, room)) return places;
  }
  return std::nullopt;
}

Claim claim_on(const State& state, const Application& app, const Places& places) {
  const Request& request = app.request();
  return {.holder = app.apid(),
          .partition = app.shape->options.front().partition,
          .cpus = request.exclusive ? state.machine.whole_nodes(cpus_of(places)) : cpus_of(places),
          .memory = state.memory_wanted(request, places),
          .exclusive = request.exclusive,
          .accelerated = request.accelerated};
}

}  // namespace

CpuSet blocked_cpus(const State& state, const Claim& claim) {
  return claim.cpus - (claim.exclusive ? state.cpus.unheld() : state.cpus.open());
}

std::optional<Claim> stake_claim(const State& state, const Application& app) {
  const auto waits = waits_by_cpu(state, app.request().exclusive);
  const auto places = soonest_places(state, app, waits, {});
  if (!places) return std::nullopt;
  Claim claim = claim_on(state, app, *places);
  claim.wait = longest_wait(waits, claim.cpus);
  return claim;
}

void renew_claim(const State& state, const Application& app, Claim& claim) {
  const auto waits = waits_by_cpu(state, claim.exclusive);
  const unsigned blocked = blocked_cpus(state, claim).size();
  if (blocked > 0 && !claim.cpus.includes(state.cpus.open())) {
    // Only ever for the better, or it could trade one wait for another without end.
    if (const auto places = soonest_places(state, app, waits, claim.cpus)) {
      Claim other = claim_on(state, app, *places);
      if (blocked_cpus(state, other).size() < blocked) claim = std::move(other);
    }
  }
  claim.wait = longest_wait(waits, claim.cpus);
}

}  // namespace psched::gang
