#include "gang/memory/parking.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "gang/api/deadline.h"
#include "gang/explain/reasons.h"
#include "gang/memory/sizing.h"
#include "gang/queue/order.h"
#include "gang/queue/preemption.h"
#include "gang/state/memory_pool.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

// Short by its part of the memory too, and not only by that of the CPUs.
bool is_brief(const State& state, const Application& app, Bytes memory) {
  const double part = static_cast<double>(memory) / static_cast<double>(state.memory().limit());
  return state.is_short(app) && to_seconds(app.time_had() + app.predicted.time) * part <
                                    to_seconds(state.site().settings().short_work());
}

// Ten times what it takes a disk to write it, so that it is not mostly on its way.
Duration turn_of(const State& state, const Application& app) {
  constexpr double kBytesPerSecond = 500.0 * kMiB;
  const Duration copying = span_of(static_cast<double>(total_of(app.charge)) / kBytesPerSecond);
  return std::min(10 * copying + std::chrono::seconds(1), 2 * state.site().settings().short_work());
}

// For the queue's sake a checkpoint needs the site's consent: it closes connections.
Parked way_to_make_room(const State& state, const Application& app, Bytes swap_room) {
  const Parked how = way_to_park(state, app, swap_room);
  const bool is_allowed = how == Parked::in_swap || state.site().settings().checkpoint_to_preempt;
  return is_allowed && !app.posting.reservation && !app.prime && app.gpus.ids.empty() ? how
                                                                                      : Parked::no;
}

bool fits_without(const State& state, const Application& app, Bytes needed,
                  std::span<const Application* const> victims) {
  Room room = room_for(state, app.posting, {});
  MemoryUse returned;
  for (const Application* victim : victims) {
    add_to(returned, victim->charge);
    // In swap it keeps its slots.
    if (way_to_park(state, *victim, swap_room(state)) == Parked::being_saved)
      room.cpus |= victim->cpus;
  }
  room.cpus &= permitted_cpus(state, app.posting);
  room.memory = state.memory().room(returned);
  return needed <= room.memory.total && state.placer().place(*app.shape, room);
}

bool lacks_memory(const State& state, const Application& app, Bytes needed) {
  const Room room{.cpus = permitted_cpus(state, app.posting), .memory = state.memory().room()};
  return needed > room.memory.total || !state.placer().place(*app.shape, room);
}

Victims fewest_that_make_room(const State& state, const Application& app, Bytes needed,
                              Victims victims) {
  if (!fits_without(state, app, needed, victims)) return {};
  // First those that are not running anyway, then the last in the order.
  std::ranges::sort(victims, std::greater(), [&](const Application* victim) {
    return std::tuple(!victim->runnable(), position_of(state, *victim));
  });
  std::size_t count = 1;
  while (!fits_without(state, app, needed, std::span(victims).first(count)))
    count = std::min(2 * count, victims.size());
  victims.resize(count);
  // Some were not needed, or are on nodes that it cannot use.
  for (std::size_t at = count; at-- > 0;) {
    Victims others = victims;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(at));
    if (fits_without(state, app, needed, others)) victims = std::move(others);
  }
  return victims;
}

// False, and none goes, if there is no way for one of them.
bool park_all(State& state, const Victims& victims) {
  std::vector<Parked> ways;
  Bytes swap = swap_room(state);
  for (const Application* victim : victims) {
    if (ways.emplace_back(way_to_make_room(state, *victim, swap)) == Parked::no) return false;
    if (ways.back() == Parked::in_swap) swap -= victim->footprint.size;
  }
  for (std::size_t at = 0; at < victims.size(); ++at) park(state, *victims[at], ways[at], nullptr);
  return !victims.empty();
}

// The memory that it was parked for has yet to be taken.
bool is_in_growers_way(const State& state, const Application& app) {
  return std::ranges::any_of(state.applications().growing_or_parked(), [&](const auto* other) {
    return other->parked == Parked::no && other->footprint.has_waited &&
           MemoryPool(state, other->short_pool).contains(app);
  });
}

}  // namespace

Bytes swap_room(const State& state) {
  Bytes room = state.memory().swap() / 16 * 15;
  for (const Application* app : state.applications().growing_or_parked()) {
    if (app->parked == Parked::in_swap) room = less(room, app->footprint.size);
  }
  return room;
}

Parked way_to_park(const State& state, const Application& app, Bytes swap_room) {
  if (app.parked != Parked::no || app.terminated || app.moving()) return Parked::no;
  if (app.may_swap && app.footprint.size < swap_room) return Parked::in_swap;
  return state.now() >= app.unsavable_until ? Parked::being_saved : Parked::no;
}

void park(State& state, const Application& app, Parked how, const Pool* short_pool) {
  state.park(app, how, short_pool);
  if (how == Parked::in_swap) tell_of_memory(state, app);
}

// A job's output is its own, and nobody is watching it.
void tell_of_memory(State& state, const Application& app) {
  if (!app.detached)
    state.tell(app, fmt::format("application {} is stopped: {}", app.apid(), why_stopped(app)));
}

void unpark_what_fits(State& state) {
  Victims parked;
  std::ranges::copy_if(state.applications().growing_or_parked(), back_inserter(parked),
                       [](const Application* app) { return app->parked == Parked::in_swap; });
  std::ranges::sort(parked, {}, [&](const Application* app) { return position_of(state, *app); });
  for (const Application* app : parked) {
    const Bytes needed = std::max(app->charge_when_parked,
                                  app->footprint.growing ? memory_needed(state, *app).bytes : 0);
    // What outside processes have taken meanwhile may never come back.
    const bool is_alone = state.memory().total(MemoryLedger::Holder::charged) == 0;
    if ((is_alone || needed <= free_memory_for(state, *app)) && !is_in_growers_way(state, *app)) {
      state.unpark(*app);
    } else if (app->short_pool == nullptr &&
               MemoryPool(state, nullptr).attainable(needed) == needed) {
      return;
    }
  }
}

bool Parking::may_go_for(const State& state, const Application& victim, const Application& claimant,
                         bool claimant_is_brief) {
  const bool is_outranked = victim.rank() < claimant.rank();
  if (!is_outranked && (!claimant_is_brief || is_brief(state, victim, total_of(victim.charge)) ||
                        position_of(state, victim) < position_of(state, claimant))) {
    return false;
  }
  const Duration turn = turn_of(state, victim);
  if (!is_outranked && victim.expected_left() < 2 * std::max(turn, claimant.predicted.time))
    return false;
  if (is_outranked && !victim.unparked) return true;
  const Time turn_ends = victim.unparked.value_or(victim.started) + turn;
  if (turn_ends > state.now()) bring_forward(next_review_, turn_ends);
  return turn_ends <= state.now();
}

bool Parking::make_room(State& state) {
  next_review_.reset();
  const Bytes swap = swap_room(state);
  if (state.earmarks().empty() || (swap == 0 && !state.site().settings().checkpoint_to_preempt) ||
      std::ranges::count(state.applications().growing_or_parked(), Parked::being_saved,
                         &Application::parked) > 0) {
    return false;
  }
  return std::ranges::any_of(state.earmarks(), [&](const Earmark& earmark) {
    return earmark.pool.empty() &&
           make_room_for(state, state.applications().find(earmark.apid), swap);
  });
}

bool Parking::make_room_for(State& state, const Application& claimant, Bytes swap) {
  const Bytes needed = memory_needed(state, claimant).bytes;
  const bool brief = position_of(state, claimant).in_class == Position::Class::short_work &&
                     is_brief(state, claimant, needed);
  Victims victims;
  std::ranges::copy_if(state.launched(), back_inserter(victims), [&](const Application* app) {
    return way_to_make_room(state, *app, swap) != Parked::no &&
           std::ranges::count(claimant.posting.parents, app->apid()) == 0 &&
           may_go_for(state, *app, claimant, brief);
  });
  if (victims.empty() || !lacks_memory(state, claimant, needed)) return false;
  victims = fewest_that_make_room(state, claimant, needed, std::move(victims));
  if (!park_all(state, victims)) return false;
  for (const Application* victim : victims) {
    if (victim->rank() == claimant.rank() && victim->parked == Parked::in_swap)
      lenders_[claimant.apid()].push_back(victim->apid());
  }
  return true;
}

void Parking::call_in_loans(State& state) {
  const ApplicationTable& apps = state.applications();
  std::erase_if(lenders_, [&](const auto& loan) {
    if (!apps.contains(loan.first)) return true;
    const Application& borrower = apps.find(loan.first);
    // Its prediction has proved wrong by far.
    if (borrower.in_slices < 2 * borrower.predicted.time + turn_of(state, borrower)) return false;
    Victims lenders;
    for (const Apid apid : loan.second) {
      const Application* lender = apps.try_find_launched(apid);
      if (lender != nullptr && lender->parked == Parked::in_swap) lenders.push_back(lender);
    }
    // It takes their place in swap as they come back.
    if (lenders.empty() || !borrower.launched ||
        way_to_make_room(state, borrower, swap_room(state) + lenders[0]->footprint.size) !=
            Parked::in_swap) {
      return true;
    }
    park(state, borrower, Parked::in_swap, nullptr);
    for (const Application* lender : lenders) {
      if (lender->charge_when_parked <= free_memory_for(state, *lender)) state.unpark(*lender);
    }
    return true;
  });
}

}  // namespace psched::gang
