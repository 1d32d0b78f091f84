#include "gang/policy/timetabler.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "gang/policy/slice_tuning.h"

namespace psched::gang {
namespace {

using GangList = std::vector<const Application*>;

std::vector<Apid> apids_of(Applications gangs) {
  std::vector<Apid> apids(gangs.size());
  std::ranges::transform(gangs, apids.begin(), &Application::apid);
  return apids;
}

// Each partition has its own lane, but those that were redrawn through a running gang share one.
std::vector<unsigned> number_lanes(const State& state) {
  const Site& site = state.site();
  std::vector<unsigned> lanes(site.partitions().size());
  std::iota(lanes.begin(), lanes.end(), 0);
  if (lanes.size() == 1) return lanes;
  for (const Application* app : state.launched()) {
    const Cpu first = *app->cpus.begin();
    if (site.partition_of(first).cpus.includes(app->cpus)) continue;
    for (const Cpu cpu : app->cpus) {
      const unsigned joined = lanes[site.partition_index(cpu)];
      const unsigned kept = lanes[site.partition_index(first)];
      std::ranges::replace(lanes, joined, kept);
    }
  }
  return lanes;
}

// By party: its residents.
std::vector<GangList> residents_by_party(const State& state) {
  std::vector<GangList> residents(state.parties().taken().size());
  for (const Application* app : state.launched()) {
    if (app->home) residents[*app->home].push_back(app);
  }
  return residents;
}

// A set length is that of the longest turn. A tuned one is their mean, which is what the cost of
// switching depends on.
void stretch_to_mean(std::vector<Duration>& slices, Duration mean) {
  const double factor =
      to_seconds(mean * std::ssize(slices)) / to_seconds(std::reduce(slices.begin(), slices.end()));
  for (Duration& slice : slices) slice = std::chrono::round<Duration>(slice * factor);
}

// Whether every party has a resident, and each of the gangs, but no other, is one exactly once.
bool houses_each_once(const PartyList& parties, Applications gangs) {
  GangList housed;
  housed.reserve(gangs.size());
  for (const Party& party : parties) {
    if (party.residents().empty()) return false;
    housed.insert(housed.end(), party.residents().begin(), party.residents().end());
  }
  // Most regroupings leave the order as it was, which spares the sorting.
  const auto [ours, theirs] = std::ranges::mismatch(housed, gangs);
  GangList expected(theirs, gangs.end());
  std::ranges::sort(ours, housed.end());
  std::ranges::sort(expected);
  return std::equal(ours, housed.end(), expected.begin(), expected.end());
}

}  // namespace

unsigned Timetabler::lane_of(const State& state, const Application& app) const {
  return lane_by_partition_[state.site().partition_index(*app.cpus.begin())];
}

PartyList Timetabler::group(Applications gangs, const PartyRules& rules) const {
  PartyList parties = policy_.group(gangs, rules);
  if (!houses_each_once(parties, gangs)) {
    throw std::logic_error("the slicing policy did not give each gang one home");
  }
  return parties;
}

bool Timetabler::regroup(State& state) {
  if (!state.needs_regrouping()) return false;
  lane_by_partition_ = number_lanes(state);
  std::vector<GangList> by_lane(lane_by_partition_.size());
  for (const GangList& residents : residents_by_party(state)) {
    for (const Application* app : residents) by_lane[lane_of(state, *app)].push_back(app);
  }
  lanes_.everyone.clear();
  sharing_.clear();
  for (const GangList& gangs : by_lane) {
    lanes_.everyone.push_back(group(gangs, sharing_.emplace_back(state, policy_, gangs).rules()));
  }
  published_ = false;
  return state.set_parties(lanes_.everyone);
}

void Timetabler::publish(const State& state) {
  if (std::exchange(published_, true)) return;
  write_gangs(state);
  lanes_.has_exempt = std::ranges::any_of(timetable_.gangs, &Timetable::Gang::exempt);
  lanes_.has_sleepers = std::ranges::any_of(timetable_.gangs, &Timetable::Gang::asleep);
  lanes_.without_exempt.clear();
  listing_.clear();
  for (unsigned lane = 0; lane < sharing_.size(); ++lane) {
    PartyList& parties = lanes_.everyone[lane];
    if (lanes_.has_exempt) {
      const auto exempt = [&](const Application* app) { return sharing_[lane].exempt(*app); };
      GangList others;
      for (const Party& party : parties) {
        std::ranges::remove_copy_if(party.residents(), back_inserter(others), exempt);
      }
      add_guests(state, lane,
                 lanes_.without_exempt.emplace_back(group(others, sharing_[lane].rules())));
    }
    add_guests(state, lane, parties);
    for (const Party& party : parties) listing_.push_back(apids_of(party.gangs()));
  }
  write_lanes(state);
}

// Deferred gangs get the gaps that are left, the best ranked first.
void Timetabler::add_guests(const State& state, unsigned lane, PartyList& parties) const {
  policy_.add_guests(parties);
  if (parties.size() < 2) return;
  for (const Application* app : state.deferred()) {
    if (lane_of(state, *app) != lane) continue;
    for (Party& party : parties) party.add_guest(*app);
  }
}

void Timetabler::write_gangs(const State& state) {
  CpuSet seen;
  CpuSet shared;
  for (const CpuSet& cpus : state.parties().taken()) {
    shared |= seen & cpus;
    seen |= cpus;
  }
  for (const Application* app : state.deferred()) shared |= app->cpus;
  // A gang that is stopped for memory runs again when all the others sleep, wherever they are.
  const bool any_stopped = std::ranges::any_of(state.launched(), &Application::stopped_for_memory);
  timetable_.gangs.resize(state.launched().size());
  auto gang = timetable_.gangs.begin();
  for (const Application* app : state.launched()) {
    // Field by field, so that the CPU sets keep their storage.
    gang->apid = app->apid();
    gang->uid = app->posting.uid;
    gang->cpus = app->cpus;
    gang->spanning_job = app->posting.spanning_job;
    gang->contended = app->runnable() && (any_stopped || shared.intersects(app->cpus));
    gang->deferred = app->runnable() && app->standing.deferred;
    gang->lane = lane_of(state, *app);
    sharing_[gang->lane].describe(*app, *gang);
    ++gang;
  }
}

void Timetabler::write_lanes(const State& state) {
  timetable_.lanes.clear();
  for (const PartyList& parties : lanes_.taking_turns()) {
    const Partition& partition = state.site().partitions()[timetable_.lanes.size()];
    const std::optional<Duration> tuned =
        partition.tunes_slice ? tuned_slice(parties) : std::nullopt;
    Timetable::Lane lane{.name = partition.name,
                         .slice = tuned.value_or(partition.slice),
                         .tuned = tuned.has_value(),
                         .untuned_slice = partition.slice,
                         .goes_before = policy_.turn_order()};
    std::vector<Duration> slices = policy_.slices(parties, lane.slice);
    if (tuned) stretch_to_mean(slices, *tuned);
    for (const Party& party : parties) {
      lane.parties.push_back({.gangs = apids_of(party.gangs()),
                              .slice = slices.at(lane.parties.size()),
                              .residents = static_cast<unsigned>(party.residents().size())});
    }
    timetable_.lanes.push_back(std::move(lane));
  }
}

}  // namespace psched::gang
