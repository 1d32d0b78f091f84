#include "gang/slicing/timetabler.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

#include "gang/slicing/slice_tuning.h"
#include "gang/slicing/turns.h"

namespace psched::gang {
namespace {

using GangList = std::vector<const Application*>;

constexpr int kTokensInSlice = 200;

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
  for (const Application* app : state.active()) {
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

}  // namespace

unsigned Timetabler::lane_of(const State& state, const Application& app) const {
  return lane_by_partition_[state.site().partition_index(*app.cpus.begin())];
}

void Timetabler::put(Timetable::Gang gang) {
  changed_.insert(gang.apid);
  timetable_.put(std::move(gang));
}

void Timetabler::erase(Apid apid) {
  changed_.insert(apid);
  timetable_.erase(apid);
}

TimetableChanges Timetabler::take_changes() {
  TimetableChanges changes;
  for (const Apid apid : std::exchange(changed_, {})) {
    const Timetable::Gang* gang = timetable_.find(apid);
    gang != nullptr ? changes.gangs.push_back(*gang) : changes.gone.push_back(apid);
  }
  if (std::exchange(lanes_changed_, false)) changes.lanes = timetable_.lanes;
  return changes;
}

void Timetabler::amend(const State& state, std::span<const Apid> changed) {
  for (const Apid apid : changed) {
    const Timetable::Gang* old = timetable_.find(apid);
    const Application* app = state.applications().try_find_launched(apid);
    if (app == nullptr) {
      if (old != nullptr) leave_parties(*old);
      erase(apid);
      continue;
    }
    Timetable::Gang gang{.apid = apid,
                         .uid = app->posting.uid,
                         .cpus = app->cpus,
                         .spanning_job = app->posting.spanning_job,
                         .lane = lane_of(state, *app),
                         .crowded = true,
                         .contended = true};
    const LaneSharing& sharing = sharing_[gang.lane];
    gang.asleep = app->runnable() && sharing.sleeps(*app);
    gang.exempt = gang.asleep || (app->runnable() && app->feeds_gpus);
    gang.has_party = app->home && !gang.exempt;
    gang.deferred = app->standing.deferred;
    gang.independent = sharing.rules().lets_share(*app);
    const auto place = [](const Timetable::Gang& each) {
      return std::tie(each.cpus, each.has_party, each.exempt, each.deferred, each.independent);
    };
    if (old != nullptr && place(*old) == place(gang)) continue;
    if (old != nullptr) leave_parties(*old);
    if (gang.has_party) join_party(gang);
    lanes_changed_ |= gang.has_party;
    put(std::move(gang));
  }
}

void Timetabler::join_party(const Timetable::Gang& gang) {
  std::vector<CpuClaims>& claims = claims_[gang.lane];
  const auto found = std::ranges::find_if(
      claims, [&](const CpuClaims& each) { return each.admits(gang.cpus, gang.independent); });
  if (found == claims.end()) return add_party(gang, timetable_.lanes[gang.lane].slice);
  found->add(gang.cpus, gang.independent);
  Timetable::Party& party = timetable_.lanes[gang.lane].parties[found - claims.begin()];
  party.gangs.insert(party.gangs.begin() + party.residents++, gang.apid);
}

void Timetabler::add_party(const Timetable::Gang& resident, Duration slice) {
  std::vector<Timetable::Party>& parties = timetable_.lanes[resident.lane].parties;
  Timetable::Party party{.gangs = {resident.apid}, .slice = slice, .residents = 1};
  CpuClaims& claims = claims_[resident.lane].emplace_back();
  claims.add(resident.cpus, resident.independent);
  // The rest of the machine must not stand still in its turn.
  for (const Apid apid : parties.empty() ? std::vector<Apid>() : parties.front().gangs) {
    const Timetable::Gang& guest = *timetable_.find(apid);
    if (!claims.admits(guest.cpus, guest.independent)) continue;
    claims.add(guest.cpus, guest.independent);
    party.gangs.push_back(apid);
  }
  parties.push_back(std::move(party));
}

void Timetabler::leave_parties(const Timetable::Gang& gang) {
  std::vector<Timetable::Party>& parties = timetable_.lanes[gang.lane].parties;
  std::vector<CpuClaims>& claims = claims_[gang.lane];
  for (auto index = std::ssize(parties); index-- > 0;) {
    Timetable::Party& party = parties[index];
    const auto found = std::ranges::find(party.gangs, gang.apid);
    if (found == party.gangs.end()) continue;
    if (found < party.gangs.begin() + party.residents) --party.residents;
    party.gangs.erase(found);
    claims[index].remove(gang.cpus);
    lanes_changed_ = true;
    if (party.residents > 0) continue;
    parties.erase(parties.begin() + index);
    claims.erase(claims.begin() + index);
  }
}

void Timetabler::regroup(State& state, std::span<const Apid> changed) {
  lane_by_partition_ = number_lanes(state);
  std::vector<GangList> by_lane(lane_by_partition_.size());
  for (const GangList& residents : residents_by_party(state)) {
    for (const Application* app : residents) by_lane[lane_of(state, *app)].push_back(app);
  }
  lanes_.everyone.clear();
  sharing_.clear();
  for (const GangList& gangs : by_lane)
    lanes_.everyone.push_back(group(gangs, sharing_.emplace_back(state, gangs).rules()));
  state.set_parties(lanes_.everyone);

  write_gangs(state, changed);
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
  gang::add_guests(parties);
  if (parties.size() < 2) return;
  for (const Application* app : state.next_in_line()) {
    if (lane_of(state, *app) != lane) continue;
    for (Party& party : parties | std::views::take(kPartiesTried)) party.add_guest(*app);
  }
}

void Timetabler::write_gangs(const State& state, std::span<const Apid> changed) {
  CpuSet seen;
  CpuSet shared;
  for (const CpuSet& cpus : state.parties().taken()) {
    shared |= seen & cpus;
    seen |= cpus;
  }
  for (const Application* app : state.next_in_line()) shared |= app->cpus;
  lanes_.has_exempt = lanes_.has_sleepers = false;
  Timetable::Gang gang;  // Used again and again, so that its CPU sets keep their storage.
  const auto write = [&](const Application& app) {
    gang.apid = app.apid();
    gang.uid = app.posting.uid;
    gang.cpus = app.cpus;
    gang.spanning_job = app.posting.spanning_job;
    gang.deferred = app.runnable() && app.standing.deferred;
    gang.contended = gang.deferred || (app.runnable() && shared.intersects(app.cpus));
    gang.lane = lane_of(state, app);
    sharing_[gang.lane].describe(app, gang);
    gang.has_party = app.home && !gang.exempt;
    lanes_.has_exempt |= gang.exempt;
    lanes_.has_sleepers |= gang.asleep;
    if (const Timetable::Gang* old = timetable_.find(gang.apid); old == nullptr || *old != gang)
      put(gang);
  };
  for (const Apid apid : changed) {
    const Application* app = state.applications().try_find_launched(apid);
    if (app == nullptr) {
      erase(apid);
    } else if (app->standing.deferred) {
      write(*app);
    }
  }
  for (const Application* app : state.active()) write(*app);
}

void Timetabler::write_lanes(const State& state) {
  claims_.clear();
  const std::vector<Timetable::Lane> before = std::exchange(timetable_.lanes, {});
  for (const PartyList& parties : lanes_.taking_turns()) {
    const Partition& partition = state.site().partitions()[timetable_.lanes.size()];
    const std::optional<Duration> tuned =
        partition.tunes_slice ? tuned_slice(parties) : std::nullopt;
    Timetable::Lane lane{.name = partition.name,
                         .slice = tuned.value_or(partition.slice),
                         .tuned = tuned.has_value(),
                         .untuned_slice = partition.slice};
    std::vector<Duration> slices = gang::slices(parties, lane.slice);
    if (tuned) stretch_to_mean(slices, *tuned);
    claims_.emplace_back();
    for (const Party& party : parties) {
      claims_.back().push_back(party.claims());
      lane.parties.push_back({.gangs = apids_of(party.gangs()),
                              .slice = slices.at(lane.parties.size()),
                              .residents = static_cast<unsigned>(party.residents().size())});
    }
    timetable_.lanes.push_back(std::move(lane));
  }
  for (const Apid apid : state.tokens()) {
    const Timetable::Gang& gang = *timetable_.find(apid);
    add_party(gang, std::max(kShortestTurn, timetable_.lanes[gang.lane].slice / kTokensInSlice));
  }
  lanes_changed_ |= timetable_.lanes != before;
}

}  // namespace psched::gang
