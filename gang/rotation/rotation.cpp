#include "gang/rotation/rotation.h"

#include <algorithm>
#include <bit>
#include <span>
#include <tuple>
#include <utility>

#include "gang/rotation/spanning.h"

namespace psched::gang {
namespace {

// Enough to handle a signal or answer a keystroke.
constexpr Duration kShortSlice = std::chrono::milliseconds(50);
// Gangs out of turn on one CPU swap after this long, then after twice as long, and so on.
constexpr Duration kFirstQuantum = std::chrono::milliseconds(10);
// What each user may take out of turn in one rotation, in slices.
constexpr int kFirstSlicesBudget = 2;
constexpr int kShortSlicesBudget = 1;
// The kernel gives each filler a little time even on a busy CPU. That of a few does not show.
constexpr int kMostFillersOnBusyCpus = 4;

int budget_in_slices(bool first) { return first ? kFirstSlicesBudget : kShortSlicesBudget; }

// A slice that is tuned short must not cut a newcomer short as well. Its owner may run ahead of the
// budget that far, and earns it back over several rotations.
Duration slice_out_of_turn(const Timetable::Lane& lane) {
  return std::max(lane.slice, lane.untuned_slice);
}

int quanta_had(Duration used) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(used / kFirstQuantum)));
}

bool has_room(const CpuClaims& claims, const Timetable::Gang& gang) {
  return claims.admits(gang.cpus, gang.independent);
}

bool try_claim(CpuClaims& claims, const Timetable::Gang& gang) {
  if (!has_room(claims, gang)) return false;
  claims.add(gang.cpus, gang.independent);
  return true;
}

}  // namespace

std::optional<Rotation::Index> Rotation::index_of(Apid apid) const {
  const Timetable::Gang* found = timetable_.find(apid);
  if (found == nullptr) return std::nullopt;
  return found - timetable_.gangs.data();
}

void Rotation::carry_over(const auto& change) {
  std::vector<Apid> gangs(timetable_.gangs.size());
  std::ranges::transform(timetable_.gangs, gangs.begin(), &Timetable::Gang::apid);
  std::vector<std::string> lanes(timetable_.lanes.size());
  std::ranges::transform(timetable_.lanes, lanes.begin(), &Timetable::Lane::name);
  change();
  carry_gangs_over(gangs);
  carry_lanes_over(lanes);
  for (unsigned lane = 0; lane < lanes_.size(); ++lane) find_current(lane);

  std::erase_if(requests_, [&](SliceRequest& request) {
    const std::optional<Index> gang = index_of(request.apid);
    if (gang) request.gang = *gang;
    return !gang;
  });
}

void Rotation::follow(Timetable timetable) {
  carry_over([&] { timetable_ = std::move(timetable); });
}

void Rotation::follow(const TimetableChanges& changes) {
  carry_over([&] { changes.apply_to(timetable_); });
}

void Rotation::carry_gangs_over(const std::vector<Apid>& old) {
  const std::vector<Gang> before = std::exchange(gangs_, {});
  gangs_.reserve(timetable_.gangs.size());
  std::size_t at = 0;
  for (const Timetable::Gang& gang : timetable_.gangs) {
    while (at < before.size() && old[at] < gang.apid) ++at;
    const bool known = at < before.size() && old[at] == gang.apid;
    gangs_.push_back(known ? before[at] : Gang{.turn = ++turns_});
    gangs_.back().had_home = std::exchange(gangs_.back().home, std::nullopt).has_value();
  }
}

void Rotation::carry_lanes_over(const std::vector<std::string>& old) {
  std::vector<Lane> before = std::exchange(lanes_, {});
  for (const Timetable::Lane& plan : timetable_.lanes) {
    const auto same = std::ranges::find(old, plan.name);
    Lane& lane = lanes_.emplace_back();
    if (same != old.end()) lane = std::move(before[same - old.begin()]);
    lane.parties.clear();
    lane.by_clock = false;
    lane.clock_party.clear();
    for (const Timetable::Party& party : plan.parties) {
      std::vector<Index>& members = lane.parties.emplace_back();
      members.reserve(party.gangs.size());
      for (const Apid apid : party.gangs) {
        const std::optional<Index> gang = index_of(apid);
        if (!gang) continue;
        if (members.size() < party.residents) gangs_[*gang].home = lane.parties.size() - 1;
        lane.by_clock |= plan.parties.size() > 1 && timetable_.gangs[*gang].spanning_job;
        members.push_back(*gang);
      }
    }
  }
  // One that has been stopped or has become exempt has no more use for its slice out of turn.
  std::erase_if(requests_, [&](const SliceRequest& request) {
    const std::optional<Index> gang = index_of(request.apid);
    return gang && gangs_[*gang].had_home && !gangs_[*gang].home;
  });
}

// The turn goes on with whichever party now holds the gang that it was for.
void Rotation::find_current(unsigned index) {
  Lane& lane = lanes_[index];
  const Gang* anchor = nullptr;
  for (Index at = 0; at < gangs_.size(); ++at) {
    const Gang& gang = gangs_[at];
    if (!gang.in_turn || timetable_.gangs[at].lane != index) continue;
    // Leaving in mid-turn ends it, or a gang could stay first in line by suspending itself.
    if (!gang.home) {
      gangs_[at].turn = ++turns_;
      continue;
    }
    if (anchor == nullptr || gang.turn < anchor->turn) anchor = &gang;
  }
  const bool had_turn = lane.current.has_value();
  lane.current = anchor != nullptr ? anchor->home : std::nullopt;
  for (Index at = 0; at < gangs_.size(); ++at) {
    if (timetable_.gangs[at].lane != index) continue;
    // With one party, everybody is having a turn.
    gangs_[at].in_turn = lane.current && gangs_[at].home == lane.current &&
                         (gangs_[at].in_turn || lane.parties.size() == 1);
  }
  if (had_turn && !lane.current) count_turn(index, lane.parties.size());
}

void Rotation::request_slice(Apid apid) {
  const std::optional<Index> gang = index_of(apid);
  if (!gang) return;
  const auto earlier = std::ranges::find(requests_, apid, &SliceRequest::apid);
  if (earlier != requests_.end()) {
    if (earlier->used == Duration::zero()) return;
    requests_.erase(earlier);
  }
  requests_.push_back(
      {.apid = apid, .gang = *gang, .first = !gangs_[*gang].has_run && gangs_[*gang].home});
}

Switch Rotation::advance(Time now, WallTime wall) {
  account(now - std::exchange(last_advance_, now).value_or(now));
  for (unsigned lane = 0; lane < lanes_.size(); ++lane) {
    lanes_[lane].by_clock ? cut_from_clock(lane, wall) : take_turns(lane);
  }
  run_parties(run_requests());
  choose_fillers();
  set_timer(now, wall);
  return change_modes();
}

void Rotation::account(Duration elapsed) {
  for (Lane& lane : lanes_) {
    if (!lane.interrupted) lane.used += elapsed;
    for (const Budget& budget : lane.spending) lane.spent[budget] += elapsed;
    lane.spending.clear();
  }
  for (SliceRequest& request : requests_) {
    if (request.running) request.used += elapsed;
  }
}

void Rotation::take_turns(unsigned index) {
  Lane& lane = lanes_[index];
  if (lane.current) {
    const Duration slice = timetable_.lanes[index].parties[*lane.current].slice;
    if (lane.used < slice) return;
    const bool alone = lane.alone || lane.parties.size() == 1;
    count_turn(index, alone ? 1 : lane.parties.size());
    if (alone) {
      // Nobody was waiting, so no timer marked the ends of its slices.
      lane.used %= slice;
      return;
    }
    end_turn(lane);
  }
  lane.used = {};
  lane.current = next_party(index);
  for (const Index gang : due(lane)) gangs_[gang].in_turn = gangs_[gang].home == lane.current;
}

std::optional<unsigned> Rotation::next_party(unsigned index) const {
  const Lane& lane = lanes_[index];
  std::optional<unsigned> next;
  std::uint64_t longest_waiting = UINT64_MAX;
  for (unsigned party = 0; party < lane.parties.size(); ++party) {
    for (const Index gang : lane.parties[party]) {
      if (gangs_[gang].home != party || gangs_[gang].turn >= longest_waiting) continue;
      longest_waiting = gangs_[gang].turn;
      next = party;
    }
  }
  return next;
}

void Rotation::end_turn(Lane& lane) {
  ++turns_;
  for (const Index gang : due(lane)) {
    if (std::exchange(gangs_[gang].in_turn, false)) gangs_[gang].turn = turns_;
  }
}

void Rotation::cut_from_clock(unsigned index, WallTime wall) {
  Lane& lane = lanes_[index];
  const std::int64_t number = slice_number(wall, timetable_.lanes[index].slice);
  if (std::exchange(lane.slice_number, number) != number) {
    end_turn(lane);
    count_turn(index, lane.parties.size());
  } else if (!lane.clock_party.empty()) {
    return;
  }
  std::vector<Index> order;
  for (Index gang = 0; gang < gangs_.size(); ++gang) {
    if (timetable_.gangs[gang].lane == index && gangs_[gang].home) order.push_back(gang);
  }
  std::ranges::sort(order, {}, [&](Index gang) {
    const auto& job = timetable_.gangs[gang].spanning_job;
    return std::tuple(job.has_value() == is_local_slice(number),
                      job ? ~spanning_rank(*job, number) : 0, gangs_[gang].turn, gang);
  });
  lane.current.reset();
  lane.clock_party.clear();
  CpuClaims taken;
  for (const Index gang : order) {
    gangs_[gang].in_turn = try_claim(taken, timetable_.gangs[gang]);
    if (gangs_[gang].in_turn) lane.clock_party.push_back(gang);
  }
}

void Rotation::count_turn(unsigned index, std::size_t rotation) {
  Lane& lane = lanes_[index];
  if (++lane.turns_this_rotation < rotation) return;
  lane.turns_this_rotation = 0;
  const Timetable::Lane& plan = timetable_.lanes[index];
  if (!plan.tuned) return lane.spent.clear();
  for (auto& [budget, spent] : lane.spent) spent -= plan.slice * budget_in_slices(budget.second);
  std::erase_if(lane.spent, [](const auto& each) { return each.second <= Duration::zero(); });
}

const std::vector<Rotation::Index>& Rotation::due(const Lane& lane) {
  return lane.current && !lane.by_clock ? lane.parties[*lane.current] : lane.clock_party;
}

Rotation::Budget Rotation::budget_of(const SliceRequest& request) const {
  return {timetable_.gangs[request.gang].uid, request.first};
}

// What is left of its slice out of turn.
Duration Rotation::slice_left(const SliceRequest& request) const {
  const Duration slice = slice_out_of_turn(timetable_.lanes[timetable_.gangs[request.gang].lane]);
  // One that is in no party gets no other chance, so a tiny slice length does not bind it.
  if (!gangs_[request.gang].home) return kShortSlice - request.used;
  return (request.first ? slice : std::min(slice, kShortSlice)) - request.used;
}

// What is left of its owner's budget.
Duration Rotation::budget_left(const SliceRequest& request) const {
  const unsigned lane = timetable_.gangs[request.gang].lane;
  const auto spent = lanes_[lane].spent.find(budget_of(request));
  return slice_out_of_turn(timetable_.lanes[lane]) * budget_in_slices(request.first) -
         (spent == lanes_[lane].spent.end() ? Duration{} : spent->second);
}

// Chooses the gangs that run out of turn, and returns the CPUs that they take.
CpuClaims Rotation::run_requests() {
  std::erase_if(requests_, [&](const SliceRequest& request) {
    const Timetable::Gang& gang = timetable_.gangs[request.gang];
    const bool always_runs =
        gang.exempt || (gangs_[request.gang].home && lanes_[gang.lane].parties.size() == 1);
    return always_runs || slice_left(request) <= Duration::zero();
  });
  CpuClaims taken;
  if (requests_.empty()) return taken;
  CpuClaims wanted;
  for (const Lane& lane : lanes_) {
    for (const Index gang : due(lane)) {
      try_claim(wanted, timetable_.gangs[gang]);
      gangs_[gang].chosen = true;
    }
  }
  std::ranges::stable_sort(requests_, {},
                           [](const SliceRequest& request) { return quanta_had(request.used); });
  for (SliceRequest& request : requests_) {
    const Timetable::Gang& gang = timetable_.gangs[request.gang];
    request.displacing = !gangs_[request.gang].chosen && !has_room(wanted, gang);
    request.running =
        (!request.displacing || budget_left(request) > Duration::zero()) && try_claim(taken, gang);
    if (request.running && request.displacing)
      lanes_[gang.lane].spending.insert(budget_of(request));
  }
  return taken;
}

void Rotation::run_parties(const CpuClaims& taken) {
  for (Index gang = 0; gang < gangs_.size(); ++gang)
    gangs_[gang].chosen = timetable_.gangs[gang].exempt;
  for (const SliceRequest& request : requests_) gangs_[request.gang].chosen |= request.running;
  for (Lane& lane : lanes_) {
    lane.interrupted = false;
    lane.alone = lane.parties.size() == 1;
    for (const Index index : due(lane)) {
      Gang& gang = gangs_[index];
      gang.chosen |= has_room(taken, timetable_.gangs[index]);
      lane.interrupted |= !gang.chosen && gang.in_turn;
    }
  }
}

// Those that are out of turn fill wherever the running ones may leave time. Two coupled gangs never
// fill one CPU, since each would spin for processes that the other keeps from running.
void Rotation::choose_fillers() {
  std::vector<Index> waiting;
  for (Index index = 0; index < gangs_.size(); ++index) {
    const Gang& gang = gangs_[index];
    const Timetable::Gang& listed = timetable_.gangs[index];
    if (!gang.chosen && (gang.home || listed.deferred) && listed.may_fill) waiting.push_back(index);
  }
  if (waiting.empty()) return;
  CpuSet busy;
  for (Index index = 0; index < gangs_.size(); ++index) {
    const Timetable::Gang& gang = timetable_.gangs[index];
    if (gangs_[index].chosen && gang.busy && !gang.exempt) busy |= gang.cpus;
  }
  // The next in turn first: it has to be thawed soon anyway.
  std::ranges::stable_sort(
      waiting, {}, [&](Index index) { return std::pair(!gangs_[index].home, gangs_[index].turn); });
  CpuClaims coupled;
  int on_busy_cpus = 0;
  for (const Index index : waiting) {
    const Timetable::Gang& gang = timetable_.gangs[index];
    if (busy.intersects(gang.cpus)) {
      gangs_[index].fills = gang.slow_to_freeze && ++on_busy_cpus <= kMostFillersOnBusyCpus;
    } else {
      gangs_[index].fills = gang.independent || try_claim(coupled, gang);
    }
  }
}

Switch Rotation::change_modes() {
  Switch change;
  for (Index index = 0; index < gangs_.size(); ++index) {
    Gang& gang = gangs_[index];
    const bool runs = std::exchange(gang.chosen, false);
    const bool fills = std::exchange(gang.fills, false);
    const Mode mode = runs ? Mode::running : fills ? Mode::filling : Mode::frozen;
    gang.has_run |= runs;
    if (std::exchange(gang.mode, mode) == mode) continue;
    (runs    ? change.thaw
     : fills ? change.fill
             : change.freeze)
        .push_back(timetable_.gangs[index].apid);
  }
  return change;
}

void Rotation::set_timer(Time now, WallTime wall) {
  std::optional<Duration> soonest;
  const auto within = [&](Duration span) { soonest = std::min(span, soonest.value_or(span)); };
  const bool any_kept_waiting =
      std::ranges::any_of(requests_, [](const SliceRequest& request) { return !request.running; });
  for (unsigned index = 0; index < lanes_.size(); ++index) {
    const Lane& lane = lanes_[index];
    const Timetable::Lane& plan = timetable_.lanes[index];
    if (lane.by_clock) {
      // Never longer than a slice, whatever the wall clock does meanwhile.
      within(plan.slice - wall.time_since_epoch() % plan.slice);
    } else if (lane.current && !lane.interrupted && (!lane.alone || any_kept_waiting)) {
      within(plan.parties[*lane.current].slice - lane.used);
    }
  }
  for (const SliceRequest& request : requests_) {
    if (!request.running) continue;
    within(slice_left(request));
    if (request.displacing) within(budget_left(request));
    if (any_kept_waiting) within(kFirstQuantum * (1 << quanta_had(request.used)) - request.used);
  }
  next_switch_ = soonest ? std::optional(now + *soonest) : std::nullopt;
}

}  // namespace psched::gang
