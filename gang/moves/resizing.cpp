#include "gang/moves/resizing.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "gang/api/deadline.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

// A resize costs the program a redistribution, so the gap between two short jobs is left alone.
constexpr Duration kIdleBeforeGrowing = std::chrono::milliseconds(100);

bool may_be_asked(const Application& app) {
  return app.malleable.listening && app.malleable.offered.empty() && app.runnable();
}

// One that has only just started will listen soon; one that is late with its answer may never.
bool can_be_expected_to_shrink(const State& state, const Application& app) {
  const Application::Malleable& its = app.malleable;
  if (app.request().least_pes == 0 || its.fixed > 0 || app.prime || !app.runnable()) return false;
  const Duration patience = std::chrono::seconds(state.site().settings().resize_seconds);
  if (!its.listening) return state.now() < app.started + patience;
  return its.offered.empty() || state.now() < its.offered_at + patience;
}

// The CPUs of nodes where -N, -S or -sn allows no further PE.
CpuSet filled_up(const State& state, const Request& request, const Places& places) {
  const Part& part = request.parts.front();
  const bool per_node = counts_per_node(state.site().summary(), request, part);
  std::map<Nid, unsigned> on_node;
  std::map<NumaId, unsigned> on_numa;
  NodeSet nodes;
  NumaSet numa;
  NumaSet used;
  for (const Place& place : places) {
    const Cell& cell = state.machine().cell_of(place.cpus.front());
    if (per_node && ++on_node[cell.nid] >= part.pes_per_node) nodes.insert(cell.nid);
    if (part.pes_per_numa > 0 && ++on_numa[cell.numa] >= part.pes_per_numa) numa.insert(cell.numa);
    used.insert(cell.numa);
  }
  CpuSet full = state.machine().cpus_of(nodes) | state.machine().cpus_near(numa);
  if (part.numa_per_node > 0 && used.size() >= part.numa_per_node) {
    full |= state.machine().cpus() - state.machine().cpus_near(used);
  }
  return full;
}

std::optional<Places> more_places(const State& state, const Posting& posting, const Room& room,
                                  unsigned pes) {
  Posting extra = posting;
  extra.request.least_pes = 0;
  extra.request.gpus.reset();
  extra.request.parts.front().pes = pes;
  try {
    return state.placer().place(*state.shape_of(extra), room);
  } catch (const Error&) {
    return std::nullopt;  // So many more would not fit even the empty machine.
  }
}

// Adds up to `pes` PEs in all.
void widen(const State& state, const Posting& posting, Room room, unsigned pes, Places& places) {
  const Request& request = posting.request;
  const Part& part = request.parts.front();
  const bool per_node = counts_per_node(state.site().summary(), request, part);
  if (part.pes_per_node > 0 && !per_node) pes = std::min(pes, part.pes_per_node);
  const bool one_by_one = per_node || part.pes_per_numa > 0 || part.numa_per_node > 0;
  const unsigned each = cpus_per_pe(state.site().summary(), request, part);
  room.cpus &= state.site().partition_of(places.front().cpus.front()).cpus;
  room.cpus -= cpus_of(places);
  room.reclaimable = {};

  for (unsigned step = one_by_one ? 1 : pes; places.size() < pes;) {
    if (one_by_one) room.cpus -= filled_up(state, request, places);
    step = std::min({step, pes - static_cast<unsigned>(places.size()), room.cpus.size() / each});
    if (step == 0) return;
    if (const auto added = more_places(state, posting, room, step)) {
      room.cpus -= cpus_of(*added);
      deduct(room.memory, expected_memory(state.site().summary(), request, *added));
      places.insert(places.end(), added->begin(), added->end());
    } else {
      step /= 2;
    }
  }
}

Places first_of(const Places& places, std::size_t pes) {
  return {places.begin(), places.begin() + static_cast<std::ptrdiff_t>(pes)};
}

// The width at which it is off the CPUs of every gang and earmark that shrinking can help.
std::size_t width_without_slicing(const State& state, const Application& app) {
  const CpuSet core = cpus_of(first_of(app.places, app.request().least_pes));
  CpuSet wanted;
  for (const Application* other : state.active()) {
    const CpuSet& busy = other->cpu_use.busy;
    if (other != &app && busy.intersects(app.cpus) && !busy.intersects(core)) wanted |= busy;
  }
  for (const Earmark& earmark : state.earmarks()) {
    if (const CpuSet missing = unavailable_cpus(state, earmark); !missing.intersects(core)) {
      wanted |= missing;
    }
  }
  return std::ranges::find_if(
             app.places,
             [&](const Place& place) { return wanted.intersects(CpuSet::of(place.cpus)); }) -
         app.places.begin();
}

Room room_to_grow(const State& state, const Application& app) {
  Room room = room_for(state, app.posting, state.earmarks());
  // Having its nodes to itself is no obstacle to itself.
  room.cpus |= app.cpu_use.exclusive & permitted_cpus(state, app.posting);
  return room;
}

Places at_width(const State& state, const Application& app, unsigned pes) {
  if (pes <= app.places.size()) return first_of(app.places, pes);
  Places places = app.places;
  widen(state, app.posting, room_to_grow(state, app), pes, places);
  return places;
}

}  // namespace

void widen_into_idle(const State& state, const Application& app, const Room& room, Places& places) {
  Room idle{room.cpus & state.cpus().idle(), room.memory};
  // Until it is launched, the ledger knows nothing of the memory for the PEs that it starts with.
  if (!app.launched) {
    deduct(idle.memory, expected_memory(state.site().summary(), app.request(), places));
  }
  widen(state, app.posting, std::move(idle), app.request().pes(), places);
}

CpuSet reclaimable_cpus(const State& state, unsigned wanted) {
  CpuSet reclaimable;
  if (state.applications().malleable_launched() == 0) return reclaimable;
  std::size_t found = state.cpus().idle().size();
  for (const Application* app : state.active()) {
    if (!can_be_expected_to_shrink(state, *app)) continue;
    for (std::size_t pe = app->places.size(); pe > app->request().least_pes && found < wanted;) {
      for (const Cpu cpu : app->places[--pe].cpus) {
        if (state.cpus().busy(cpu) != 1) continue;
        reclaimable.insert(cpu);
        ++found;
      }
    }
  }
  return reclaimable;
}

void check_width(const State& state, const Application& app, unsigned pes) {
  check_is_malleable(app);
  const Request& request = app.request();
  if (pes != 0 && (pes < request.least_pes || pes > request.pes())) {
    throw Error("application {} runs with {} to {} PEs; choose a width in that range", app.apid(),
                request.least_pes, request.pes());
  }
  const auto reachable =
      std::max(at_width(state, app, std::max(pes, 1U)).size(), app.malleable.offered.size());
  if (reachable < pes) {
    throw Error("there is room for only {} of application {} now; ask for fewer",
                counted(reachable, "PE"), app.apid());
  }
}

void Resizer::review(State& state) {
  next_review_.reset();
  std::erase_if(could_grow_since_,
                [&](const auto& entry) { return !state.applications().contains(entry.first); });
  if (state.applications().malleable_launched() == 0) return;
  for (const Application* app : state.active()) {
    if (!may_be_asked(*app)) continue;
    Places places = wanted_places(state, *app);
    if (places.size() == app->places.size()) continue;
    could_grow_since_.erase(app->apid());
    state.offer_width(*app, std::move(places));
  }
}

Places Resizer::wanted_places(const State& state, const Application& app) {
  if (app.malleable.fixed > 0) return at_width(state, app, app.malleable.fixed);
  const std::size_t pes = width_without_slicing(state, app);
  return pes < app.places.size() ? first_of(app.places, pes) : grown_places(state, app);
}

// Its present places, until there have been idle CPUs for it for long enough.
Places Resizer::grown_places(const State& state, const Application& app) {
  Places places = app.places;
  if (places.size() < app.request().pes() && !state.cpus().idle().empty() && !app.asleep) {
    widen_into_idle(state, app, room_to_grow(state, app), places);
  }
  if (places.size() == app.places.size()) {
    could_grow_since_.erase(app.apid());
    return places;
  }
  const Time since = could_grow_since_.try_emplace(app.apid(), state.now()).first->second;
  if (const Time due = since + kIdleBeforeGrowing; state.now() < due) {
    bring_forward(next_review_, due);
    places.resize(app.places.size());
  }
  return places;
}

}  // namespace psched::gang
