#include "gang/memory/sizing.h"

#include <algorithm>
#include <utility>

#include "gang/state/memory_pool.h"

namespace psched::gang {
namespace {

using std::chrono::seconds;

constexpr Duration kTimeToSettle = seconds(5);

// Programs creep, and a sample may miss the very peak.
Bytes with_headroom(Bytes size) { return size + std::max(size / 16, kMiB); }

// One that is smaller than this can do none of its pools any harm.
Bytes harmless_size(const State& state, const Application& app) {
  return std::ranges::min(MemoryPool::of(state, app), {}, &MemoryPool::limit).step() / 4;
}

bool is_short_of_memory(const State& state, const Application& app) {
  return std::ranges::any_of(MemoryPool::of(state, app), &MemoryPool::shortfall);
}

// A size that only another command of its program has had may be far too small. Promises of such
// sizes leave two thirds of each pool, in which one that outgrows its own can still finish.
Bytes room_for(const State& state, const Application& app, const LearnedSize& learned) {
  Bytes room = UINT64_MAX;
  for (const MemoryPool& pool : MemoryPool::of(state, app))
    room = std::min(room, less(pool.free(), learned.is_alike ? 0 : pool.limit() / 3 * 2));
  return room;
}

// As when others have grown faster than they could be stopped.
bool promises_are_void(const State& state, const Application& app) {
  return std::ranges::any_of(MemoryPool::of(state, app),
                             [](const MemoryPool& pool) { return pool.shortfall() > pool.step(); });
}

Bytes claimed(const Application& app) {
  return app.request().declares_memory() ? total_of(app.expected_memory) : 0;
}

// `size`, and as much headroom as is free.
Charge keep(const State& state, const Application& app, Bytes size, ChargeSource source) {
  const Bytes most = total_of(app.charge) + free_memory_for(state, app);
  return {std::min(with_headroom(size), std::max(most, app.footprint.size)), source};
}

void expect(const State& state, const Application& app, const LearnedSize& learned,
            Footprint& footprint) {
  const Duration usual_wait = learned.is_alike
                                  ? learned.reached_after
                                  : std::min<Duration>(learned.reached_after, seconds(30));
  footprint.kept = keep(state, app, learned.peak, learned.source);
  footprint.kept_until = app.in_slices + 2 * usual_wait + kTimeToSettle;
  footprint.growing = footprint.has_waited = false;
}

// For as long again as it has run, within reason, in case it frees its memory and takes it back.
Duration renewed_until(const Application& app) {
  return app.in_slices + std::min<Duration>(app.in_slices, std::chrono::minutes(10)) +
         kTimeToSettle;
}

void settle(const State& state, const Application& app, Bytes size, Footprint& footprint) {
  footprint.kept = size > harmless_size(state, app)
                       ? keep(state, app, size, ChargeSource::measurement)
                       : Charge{};
  footprint.kept_until = renewed_until(app);
  footprint.grew_to = size;
  footprint.growing = footprint.has_waited = false;
}

// A slow step is still growth if the application has kept up such a pace for much of its life.
Duration time_to_settle(const Footprint& footprint) {
  const bool is_sustained = footprint.grew_after <= footprint.grew_at / 8;
  return std::max(kTimeToSettle, is_sustained ? 2 * footprint.grew_after : Duration());
}

Size size_of(const Footprint& footprint) {
  return {.peak = footprint.peak, .reached_after = footprint.grew_at, .growing = footprint.growing};
}

ChargeSource source_of_request(const Application& app) {
  if (!app.request().declares_memory()) return ChargeSource::guess;
  const std::vector<Bytes>& as_given = app.posting.memory_as_given;
  return !as_given.empty() && std::ranges::max(as_given) == 0 ? ChargeSource::image
                                                              : ChargeSource::claim;
}

// What is known of its kind, cut down to what it could hope to get.
std::optional<LearnedSize> attainable_size(const State& state, const Application& app) {
  if (app.is_bounded() || app.posting.reservation) return std::nullopt;
  std::optional<LearnedSize> learned = learned_size(app);
  if (!learned) return std::nullopt;
  if (learned->growing) learned->peak *= 2;
  if (!learned->is_alike && learned->peak > room_for(state, app, *learned)) return std::nullopt;
  for (const MemoryPool& pool : MemoryPool::of(state, app))
    learned->peak = pool.attainable(learned->peak);
  return learned;
}

}  // namespace

std::optional<LearnedSize> learned_size(const Application& app) {
  if (app.is_in_array()) {
    if (const auto& size = app.job->sizes.usual()) return {{*size, ChargeSource::siblings, true}};
  }
  for (const SizeHistory* sizes : {app.command_sizes.get(), app.program_sizes.get()}) {
    const std::optional<Size> size = sizes != nullptr ? sizes->usual() : std::nullopt;
    if (!size) continue;
    return {{*size, size->ended ? ChargeSource::earlier_runs : ChargeSource::siblings,
             sizes == app.command_sizes.get()}};
  }
  return std::nullopt;
}

std::optional<LearnedSize> size_ahead_of(const Application& app) {
  const std::optional<LearnedSize> learned = learned_size(app);
  const bool holds = learned && !learned->growing && learned->peak > app.footprint.size;
  return holds ? learned : std::nullopt;
}

Charge memory_needed(const State& state, const Application& app) {
  const Charge asked{app.shape ? app.shape->memory : 0, source_of_request(app)};
  const std::optional<LearnedSize> learned = attainable_size(state, app);
  if (!learned || (app.request().declares_memory() && learned->peak <= asked.bytes)) return asked;
  return {learned->peak, learned->source};
}

Amounts demand_of(const State& state, const Application& app) {
  Amounts demand = app.demand;
  if (const std::optional<LearnedSize> learned = attainable_size(state, app))
    demand[Resource::memory] = std::max(demand[Resource::memory], learned->peak);
  return demand;
}

// Beside a sibling that is still growing it gets no promise, and has to grow behind that one.
Footprint first_footprint(const State& state, const Application& app) {
  Footprint footprint;
  if (const auto learned = attainable_size(state, app); learned && !learned->growing)
    expect(state, app, *learned, footprint);
  return footprint;
}

Charge charge_of(const State& state, const Application& app) {
  if (!app.launched) return memory_needed(state, app);
  const Footprint& footprint = app.footprint;
  const Bytes bytes = total_of(app.charge);
  if (app.is_bounded()) return {bytes, ChargeSource::claim};
  if (app.measured_memory && footprint.size >= std::max(claimed(app), footprint.kept.bytes))
    return {bytes, ChargeSource::measurement};
  const bool is_kept = footprint.kept.bytes > 0 && footprint.kept.bytes >= claimed(app);
  return {bytes, is_kept ? footprint.kept.source : source_of_request(app)};
}

void follow_size(State& state, const Application& app) {
  Footprint footprint = app.footprint;
  const Bytes size = footprint.size;
  footprint.peak = std::max(footprint.peak, size);
  // It may have been complete by the time that it was seen past a total, and that does no harm. The
  // machine's own memory allows no such second look.
  const bool was_short = std::exchange(footprint.was_short, is_short_of_memory(state, app));
  if (state.memory().shortfall() == 0 && !(was_short && footprint.was_short))
    footprint.tolerated = size + size / 256;
  if (size > with_headroom(footprint.grew_to) && !app.is_bounded() && promises_are_void(state, app))
    footprint.kept = {};
  const bool outgrows = !app.is_bounded() && !footprint.growing && app.parked == Parked::no &&
                        size > std::max(footprint.kept.bytes, claimed(app)) &&
                        size > harmless_size(state, app);
  const bool has_grown = outgrows || size > with_headroom(footprint.grew_to);
  if (has_grown) {
    footprint.grew_to = size;
    footprint.grew_after = app.in_slices - std::exchange(footprint.grew_at, app.in_slices);
    footprint.grew_on_clock = state.now();
  }
  footprint.growing |= outgrows;
  if (std::exchange(footprint.adopted, false) && outgrows && free_memory_for(state, app) > 0)
    settle(state, app, size, footprint);
  if (size >= footprint.kept.bytes / 4 * 3)
    footprint.kept_until = std::max(footprint.kept_until, renewed_until(app));
  state.set_footprint(app, footprint);
  if (has_grown && footprint.growing && !size_ahead_of(app))
    state.note_size(app, size_of(footprint));
}

void follow_time(State& state, const Application& app) {
  Footprint footprint = app.footprint;
  if (!app.measured_memory || app.waits_for_memory() || app.parked != Parked::no) return;
  if (footprint.growing && app.in_slices >= footprint.grew_at + time_to_settle(footprint)) {
    settle(state, app, std::max(footprint.size, footprint.grew_to), footprint);
    state.note_size(app, size_of(footprint));
  } else if (footprint.growing && (!app.runnable() || app.standing.deferred) &&
             state.now() >= footprint.grew_on_clock + kTimeToSettle) {
    // Nobody should wait for it to settle while it does not run, but its size is still unknown.
    footprint.kept = {footprint.size, ChargeSource::measurement};
    footprint.growing = footprint.has_waited = false;
  } else if (!footprint.growing && footprint.kept.bytes > 0 &&
             app.in_slices > footprint.kept_until &&
             footprint.size < footprint.kept.bytes / 4 * 3) {
    settle(state, app, footprint.size, footprint);
    state.note_size(app, size_of(footprint));
  } else {
    return;
  }
  state.set_footprint(app, footprint);
}

void expect_growth(State& state, const Application& app, Duration after) {
  Footprint footprint = app.footprint;
  if (footprint.growing || footprint.was_expected_to_grow || footprint.kept.bytes > 0 ||
      app.is_bounded() || app.parked != Parked::no || app.terminated ||
      app.in_slices > after + kTimeToSettle || size_ahead_of(app)) {
    return;
  }
  footprint.growing = footprint.was_expected_to_grow = true;
  footprint.grew_at = app.in_slices;
  footprint.grew_on_clock = state.now();
  state.set_footprint(app, footprint);
}

void note_last_size(State& state, const Application& app) {
  Size size = size_of(app.footprint);
  size.growing &= app.stopped_for_memory;
  size.ended = true;
  state.note_size(app, size);
}

void grant_size_ahead(State& state, const Application& app) {
  const std::optional<LearnedSize> ahead = size_ahead_of(app);
  if (!ahead || ahead->peak > total_of(app.charge) + room_for(state, app, *ahead)) return;
  Footprint footprint = app.footprint;
  expect(state, app, *ahead, footprint);
  state.set_footprint(app, footprint);
  state.resume_from_memory_stop(app);
}

}  // namespace psched::gang
