#include "gang/policy/claim.h"

#include <algorithm>
#include <climits>
#include <tuple>

#include "gang/policy/resizing.h"

namespace psched::gang {
namespace {

constexpr Duration kUnknownWait = Duration::max();

Duration wait_for(const Application& app) {
  return app.runnable() ? app.time_left().value_or(kUnknownWait) : kUnknownWait;
}

// By CPU: the time until nothing is on it.
std::vector<Duration> waits_until_empty(const State& state) {
  std::vector<Duration> waits(state.machine.cpu_limit());
  for (const Application* app : state.launched) {
    for (const Cpu cpu : app->entry.slots | app->entry.exclusive)
      waits[cpu] = std::max(waits[cpu], wait_for(*app));
  }
  for (const auto& [id, holding] : state.holdings) {
    for (const Cpu cpu : holding.entry.slots) waits[cpu] = kUnknownWait;
  }
  return waits;
}

// By CPU: the time until it has a free slot and, if there is a party, until that has it free.
std::vector<Duration> waits_in(const State& state, const Application& waiting,
                               std::optional<unsigned> party) {
  if (waiting.request().exclusive) return waits_until_empty(state);
  CpuSet slotless = state.machine.cpus() - state.cpus.open();
  if (party) slotless -= state.parties.taken()[*party];
  std::vector<Duration> waits(state.machine.cpu_limit());
  for (const Cpu cpu : slotless) waits[cpu] = kUnknownWait;
  for (const Application* app : state.launched) {
    const Duration wait = wait_for(*app);
    if (party && app->home == party) {
      for (const Cpu cpu : app->cpus) waits[cpu] = wait;
    }
    const CpuSet& held = app->entry.exclusive.empty() ? app->entry.slots : app->entry.exclusive;
    if (wait == kUnknownWait || app->posting.reservation || !slotless.intersects(held)) continue;
    for (const Cpu cpu : held) {
      if (slotless.contains(cpu)) waits[cpu] = std::min(waits[cpu], wait);
    }
  }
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

// The party that will have room soonest, by the count of CPUs; none if another can be added.
std::optional<unsigned> readiest_party(const State& state, const Application& app) {
  const Partition& partition = state.site.partitions()[app.shape->options.front().partition];
  if (!state.parties.full(partition)) return std::nullopt;
  const CpuSet& eligible = app.shape->options.front().cpus;
  std::vector<std::vector<std::pair<Duration, unsigned>>> endings(state.parties.taken().size());
  for (const Application* other : state.launched) {
    const std::optional<Duration> left = other->time_left();
    if (!other->home || !left || !eligible.includes(other->cpus)) continue;
    endings[*other->home].emplace_back(*left, other->cpus.size());
  }
  std::tuple<Duration, unsigned, unsigned> best{kUnknownWait, UINT_MAX, UINT_MAX};
  for (const unsigned party : state.parties.in(partition)) {
    const unsigned gap = (eligible - state.parties.taken()[party]).size();
    unsigned free = gap;
    Duration wait{};
    std::ranges::sort(endings[party]);
    for (const auto& [left, cpus] : endings[party]) {
      if (free >= app.shape->cpus) break;
      free += cpus;
      wait = left;
    }
    best = std::min(best, {free < app.shape->cpus ? kUnknownWait : wait, ~gap, ~party});
  }
  return ~std::get<2>(best);
}

CpuSet clear_in(const State& state, const Claim& claim, std::optional<unsigned> party) {
  CpuSet clear = claim.exclusive ? state.cpus.unheld() : state.cpus.open();
  if (party) clear -= state.parties.taken()[*party];
  return clear;
}

void settle_in(State& state, const Claim& claim, std::optional<unsigned> party) {
  if (!party || party == last_party(state, claim)) return;
  state.parties.make_last(*party, state.site.partitions()[claim.partition], state.launched);
  state.parties_stale = true;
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

std::optional<unsigned> last_party(const State& state, const Claim& claim) {
  const Partition& partition = state.site.partitions()[claim.partition];
  return state.parties.full(partition) ? std::optional(state.parties.in(partition).back())
                                       : std::nullopt;
}

CpuSet seated_in_its_way(const State& state, const Claim& claim) {
  const std::optional<unsigned> party = last_party(state, claim);
  return party ? claim.cpus & state.parties.taken()[*party] : CpuSet{};
}

CpuSet blocked_cpus(const State& state, const Claim& claim) {
  return claim.cpus - clear_in(state, claim, last_party(state, claim));
}

std::optional<Claim> stake_claim(State& state, const Application& app) {
  const std::optional<unsigned> party = readiest_party(state, app);
  const auto waits = waits_in(state, app, party);
  const auto places = soonest_places(state, app, waits, {});
  if (!places) return std::nullopt;
  Claim claim = claim_on(state, app, *places);
  claim.wait = longest_wait(waits, claim.cpus);
  settle_in(state, claim, party);
  return claim;
}

void renew_claim(State& state, const Application& app, Claim& claim) {
  // Only ever for the better, or it could trade one wait for another without end.
  const unsigned blocked = blocked_cpus(state, claim).size();
  const std::optional<unsigned> party = readiest_party(state, app);
  const CpuSet clear = clear_in(state, claim, party) & app.shape->options.front().cpus;
  if (clear.size() + blocked <= claim.cpus.size()) return;
  const auto places = soonest_places(state, app, waits_in(state, app, party), claim.cpus);
  if (!places) return;
  if (Claim other = claim_on(state, app, *places); (other.cpus - clear).size() < blocked) {
    claim = std::move(other);
    settle_in(state, claim, party);
  }
}

void estimate_wait(const State& state, const Application& app, Claim& claim) {
  claim.wait = longest_wait(waits_in(state, app, last_party(state, claim)), claim.cpus);
}

}  // namespace psched::gang
