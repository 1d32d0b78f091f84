#include "gang/policy/earmarking.h"

#include <algorithm>
#include <climits>
#include <tuple>

#include "gang/policy/resizing.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

constexpr Duration kUnknownWait = Duration::max();

Duration wait_for(const Application& app) {
  return app.runnable() ? app.time_left().value_or(kUnknownWait) : kUnknownWait;
}

// By CPU: the time until nothing is on it.
std::vector<Duration> waits_until_empty(const State& state) {
  std::vector<Duration> waits(state.machine().cpu_limit());
  for (const Application* app : state.launched()) {
    for (const Cpu cpu : app->cpu_use.slots | app->cpu_use.exclusive)
      waits[cpu] = std::max(waits[cpu], wait_for(*app));
  }
  for (const auto& [id, reservation] : state.resources().reservations()) {
    for (const Cpu cpu : reservation.cpu_use.slots) waits[cpu] = kUnknownWait;
  }
  return waits;
}

// By CPU: the time until it has a free slot and, if there is a party, until that has it free.
std::vector<Duration> waits_in(const State& state, const Application& waiting,
                               std::optional<unsigned> party) {
  if (waiting.request().exclusive) return waits_until_empty(state);
  CpuSet slotless = state.machine().cpus() - state.cpus().open();
  if (party) slotless -= state.parties().taken()[*party];
  std::vector<Duration> waits(state.machine().cpu_limit());
  for (const Cpu cpu : slotless) waits[cpu] = kUnknownWait;
  for (const Application* app : state.launched()) {
    const Duration wait = wait_for(*app);
    if (party && app->home == party) {
      for (const Cpu cpu : app->cpus) waits[cpu] = std::max(waits[cpu], wait);
    }
    // Its exit would return the slots to its reservation, not free them.
    if (app->posting.reservation) continue;
    const CpuUse& use = app->cpu_use;
    const CpuSet& occupied = use.exclusive.empty() ? use.slots : use.exclusive;
    // Without this shortcut, this function takes a quarter of bench_scale's time.
    if (wait == kUnknownWait || !slotless.intersects(occupied)) continue;
    for (const Cpu cpu : occupied) {
      if (slotless.contains(cpu)) waits[cpu] = std::min(waits[cpu], wait);
    }
  }
  return waits;
}

bool has_memory_for(const State& state, const Earmark& earmark) {
  const MemoryRoom room = state.memory().room(earmark.returned);
  return total_of(earmark.memory) <= room.total &&
         std::ranges::all_of(earmark.memory,
                             [&](const auto& use) { return use.second <= room.pools[use.first]; });
}

// The time until its memory is free. It notes what comes back meanwhile.
Duration wait_for_memory(const State& state, Earmark& earmark) {
  if (has_memory_for(state, earmark)) return {};
  std::vector<std::pair<Duration, const Application*>> endings;
  for (const Application* app : state.launched()) {
    if (wait_for(*app) != kUnknownWait && !app->posting.reservation)
      endings.emplace_back(wait_for(*app), app);
  }
  std::ranges::stable_sort(endings, {}, [](const auto& ending) { return ending.first; });
  for (const auto& [wait, app] : endings) {
    add_to(earmark.returned, app->charge);
    if (has_memory_for(state, earmark)) return wait;
  }
  earmark.returned.clear();
  return kUnknownWait;
}

void set_wait(const State& state, const std::vector<Duration>& waits, Earmark& earmark) {
  earmark.returned.clear();
  Duration longest = wait_for_memory(state, earmark);
  for (const Cpu cpu : earmark.cpus) longest = std::max(longest, waits[cpu]);
  // With no wait for either it is waiting for something else, and nobody can say how long.
  const bool known = longest != kUnknownWait && longest != Duration::zero();
  earmark.wait = known ? std::optional(longest) : std::nullopt;
}

// Offers the placer ever more CPUs, those with the shortest waits first, and among equals those
// that were earmarked `before`.
std::optional<Places> soonest_places(const State& state, const Application& app,
                                     const std::vector<Duration>& waits, const CpuSet& before) {
  const Shape& shape = *app.shape;
  const CpuSet candidates = permitted_cpus(state, app.posting) & shape.options.front().cpus;
  // What a malleable application can give up comes next after what is free.
  const CpuSet reclaimable = reclaimable_cpus(state, shape.cpus);
  std::vector<std::tuple<Duration, bool, Cpu>> queue;
  queue.reserve(candidates.size());
  for (const Cpu cpu : candidates) {
    queue.emplace_back(reclaimable.contains(cpu) ? std::min(waits[cpu], Duration{1}) : waits[cpu],
                       !before.contains(cpu), cpu);
  }

  Room room{shape.pinned & candidates, state.memory().room_when_empty()};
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
  const Partition& partition = state.site().partitions()[app.shape->options.front().partition];
  if (!state.parties().full(partition)) return std::nullopt;
  const CpuSet& eligible = app.shape->options.front().cpus;
  std::vector<std::vector<std::pair<Duration, unsigned>>> endings(state.parties().taken().size());
  for (const Application* other : state.launched()) {
    const std::optional<Duration> left = other->time_left();
    if (!other->home || !left || !eligible.includes(other->cpus)) continue;
    endings[*other->home].emplace_back(*left, other->cpus.size());
  }
  std::tuple<Duration, unsigned, unsigned> best{kUnknownWait, UINT_MAX, UINT_MAX};
  for (const unsigned party : state.parties().in(partition)) {
    const unsigned gap = (eligible - state.parties().taken()[party]).size();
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

Earmark earmark_on(const State& state, const Application& app, const Places& places) {
  const Request& request = app.request();
  const CpuSet cpus = cpus_of(places);
  return {.apid = app.apid(),
          .partition = app.shape->options.front().partition,
          .cpus = request.exclusive ? state.machine().whole_nodes(cpus) : cpus,
          .memory = expected_memory(state.site().summary(), request, places),
          .exclusive = request.exclusive,
          .accelerated = request.accelerated};
}

}  // namespace

std::optional<EarmarkPlan> plan_earmark(const State& state, const Application& app) {
  const std::optional<unsigned> party = readiest_party(state, app);
  const auto waits = waits_in(state, app, party);
  const auto places = soonest_places(state, app, waits, {});
  if (!places) return std::nullopt;
  Earmark earmark = earmark_on(state, app, *places);
  set_wait(state, waits, earmark);
  return EarmarkPlan{std::move(earmark), party};
}

std::optional<EarmarkPlan> improve_earmark(const State& state, const Application& app,
                                           const Earmark& earmark) {
  // Only ever for the better, or it could trade one wait for another without end.
  const unsigned missing = unavailable_cpus(state, earmark).size();
  const std::optional<unsigned> party = readiest_party(state, app);
  const CpuSet available = available_cpus(state, earmark, party) & app.shape->options.front().cpus;
  if (available.size() + missing <= earmark.cpus.size()) return std::nullopt;
  const auto places = soonest_places(state, app, waits_in(state, app, party), earmark.cpus);
  if (!places) return std::nullopt;
  Earmark other = earmark_on(state, app, *places);
  if ((other.cpus - available).size() >= missing) return std::nullopt;
  return EarmarkPlan{std::move(other), party};
}

void forecast(const State& state, const Application& app, Earmark& earmark) {
  set_wait(state, waits_in(state, app, earmarked_party(state, earmark)), earmark);
}

}  // namespace psched::gang
