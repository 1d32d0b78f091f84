#include "gang/policy/resizing.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"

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
  const Duration patience = std::chrono::seconds(state.site.settings().resize_seconds);
  if (!its.listening) return state.now < app.started + patience;
  return its.offered.empty() || state.now < its.asked + patience;
}

// The CPUs of nodes where -N, -S or -sn allows no further PE.
CpuSet filled_up(const State& state, const Request& request, const Places& places) {
  const Part& part = request.parts.front();
  const bool per_node = counts_per_node(state.site.outline(), request, part);
  std::map<Nid, unsigned> on_node;
  std::map<NumaId, unsigned> on_numa;
  NodeSet nodes;
  NumaSet numa;
  NumaSet used;
  for (const Place& place : places) {
    const Cell& cell = state.machine.cell_of(place.cpus.front());
    if (per_node && ++on_node[cell.nid] >= part.pes_per_node) nodes.insert(cell.nid);
    if (part.pes_per_numa > 0 && ++on_numa[cell.numa] >= part.pes_per_numa) numa.insert(cell.numa);
    used.insert(cell.numa);
  }
  CpuSet full = state.machine.cpus_of(nodes) | state.machine.cpus_near(numa);
  if (part.numa_per_node > 0 && used.size() >= part.numa_per_node) {
    full |= state.machine.cpus() - state.machine.cpus_near(used);
  }
  return full;
}

std::optional<Places> more_places(const State& state, const Posting& posting, const Room& room,
                                  unsigned pes) {
  Posting extra = posting;
  extra.request.least_pes = 0;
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
  const bool per_node = counts_per_node(state.site.outline(), request, part);
  if (part.pes_per_node > 0 && !per_node) pes = std::min(pes, part.pes_per_node);
  const bool one_by_one = per_node || part.pes_per_numa > 0 || part.numa_per_node > 0;
  const unsigned each = cpus_per_pe(state.site.outline(), request, part);
  room.cpus &= state.site.partition_of(places.front().cpus.front()).cpus;
  room.cpus -= cpus_of(places);
  room.yielding = {};
  room.seats.reset();

  for (unsigned step = one_by_one ? 1 : pes; places.size() < pes;) {
    if (one_by_one) room.cpus -= filled_up(state, request, places);
    step = std::min({step, pes - static_cast<unsigned>(places.size()), room.cpus.size() / each});
    if (step == 0) return;
    if (const auto added = more_places(state, posting, room, step)) {
      room.cpus -= cpus_of(*added);
      deduct(room.memory, state.memory_wanted(request, *added));
      places.insert(places.end(), added->begin(), added->end());
    } else {
      step /= 2;
    }
  }
}

void ask(State& state, Application& app, Places places) {
  state.actions.emplace_back(Adapt{app.apid(), places});
  app.malleable.offered = std::move(places);
  app.malleable.asked = state.now;
  app.malleable.could_grow_since.reset();
  state.rebook(app);
}

Places first_of(const Places& places, std::size_t pes) {
  return {places.begin(), places.begin() + static_cast<std::ptrdiff_t>(pes)};
}

// The width at which it is out of the way of every gang and claim that shrinking can make way for.
std::size_t width_without_slicing(const State& state, const Application& app) {
  const CpuSet core = cpus_of(first_of(app.places, app.request().least_pes));
  CpuSet wanted;
  for (const Application* other : state.launched) {
    const CpuSet& busy = other->entry.busy;
    if (other != &app && busy.intersects(app.cpus) && !busy.intersects(core)) wanted |= busy;
  }
  for (const Claim& claim : state.claims) {
    if (const CpuSet blocked = blocked_cpus(state, claim); !blocked.intersects(core)) {
      wanted |= blocked;
    }
  }
  return std::ranges::find_if(
             app.places,
             [&](const Place& place) { return wanted.intersects(CpuSet::of(place.cpus)); }) -
         app.places.begin();
}

Room room_to_grow(const State& state, const Application& app) {
  Room room = state.room_for(app.posting, state.claims);
  // Its own hold on its nodes is no obstacle.
  room.cpus |= app.entry.exclusive & state.permitted(app.posting);
  return room;
}

// Returns when to look again, if the idle CPUs have not been idle for long enough.
std::optional<Time> grow(State& state, Application& app) {
  Places places = app.places;
  if (places.size() < app.request().pes() && !state.cpus.idle().empty() && !app.asleep) {
    widen_into_idle(state, app.posting, room_to_grow(state, app), places);
  }
  std::optional<Time>& since = app.malleable.could_grow_since;
  if (places.size() == app.places.size()) {
    since.reset();
    return std::nullopt;
  }
  const Time due = since.emplace(since.value_or(state.now)) + kIdleBeforeGrowing;
  if (state.now < due) return due;
  ask(state, app, std::move(places));
  return std::nullopt;
}

Places at_width(const State& state, const Application& app, unsigned pes) {
  if (pes <= app.places.size()) return first_of(app.places, pes);
  Places places = app.places;
  widen(state, app.posting, room_to_grow(state, app), pes, places);
  return places;
}

void check_is_malleable(const Application& app) {
  if (app.request().least_pes > 0) return;
  throw Error("application {} has a fixed width; only one started with a range of PEs can resize",
              app.apid());
}

}  // namespace

void widen_into_idle(const State& state, const Posting& posting, const Room& room, Places& places) {
  Room idle{room.cpus & state.cpus.idle(), room.memory};
  if (!state.applications.contains(posting.apid) || !state.find(posting.apid).launched) {
    deduct(idle.memory, state.memory_wanted(posting.request, places));
  }
  widen(state, posting, std::move(idle), posting.request.pes(), places);
}

CpuSet cpus_to_spare(const State& state, unsigned wanted) {
  CpuSet spare;
  if (state.malleable == 0) return spare;
  std::size_t found = state.cpus.idle().size();
  for (const Application* app : state.launched) {
    if (!can_be_expected_to_shrink(state, *app)) continue;
    for (std::size_t pe = app->places.size(); pe > app->request().least_pes && found < wanted;) {
      for (const Cpu cpu : app->places[--pe].cpus) {
        if (state.cpus.busy(cpu) != 1) continue;
        spare.insert(cpu);
        ++found;
      }
    }
  }
  return spare;
}

std::optional<Time> resize_malleable(State& state) {
  std::optional<Time> next;
  if (state.malleable == 0) return next;
  for (Application* app : state.launched) {
    if (!may_be_asked(*app)) continue;
    if (const unsigned fixed = app->malleable.fixed; fixed > 0) {
      Places places = at_width(state, *app, fixed);
      if (places.size() != app->places.size()) ask(state, *app, std::move(places));
    } else if (const auto pes = width_without_slicing(state, *app); pes < app->places.size()) {
      ask(state, *app, first_of(app->places, pes));
    } else {
      bring_forward(next, grow(state, *app));
    }
  }
  return next;
}

void fix_width(State& state, Application& app, unsigned pes) {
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
  app.malleable.fixed = pes;
  state.note_change();
}

void accept_width(State& state, Application& app, unsigned pes) {
  check_is_malleable(app);
  const Places& known =
      app.malleable.offered.size() > app.places.size() ? app.malleable.offered : app.places;
  if (pes < app.request().least_pes || pes > known.size()) {
    throw Error("application {} says that it has {}, but it has places for {} to {}", app.apid(),
                counted(pes, "PE"), app.request().least_pes, known.size());
  }
  Places places = first_of(known, pes);
  app.malleable.listening = true;
  app.malleable.offered.clear();
  if (app.moving()) app.moving_to.resize(pes);
  state.replace(app, std::move(places));
  state.note_room();
}

}  // namespace psched::gang
