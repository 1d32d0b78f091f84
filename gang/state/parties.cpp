#include "gang/state/parties.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "gang/policy/shares.h"
#include "gang/state/memory_books.h"

namespace psched::gang {
namespace {

using Gangs = std::vector<Application*>;

// Builds one lane's parties.
class Seating {
 public:
  explicit Seating(std::optional<Bytes> memory) : memory_(memory) {}

  // First fit, taking the gangs party by party, can merge parties but never adds one. Taking the
  // parties in reverse often finds a merge that the forward order misses.
  Lineup arrange(const Gangs& gangs) const {
    Lineup lineup = first_fit(gangs);
    if (lineup.size() > 2) {
      Gangs reversed;
      std::for_each(lineup.rbegin(), lineup.rend(), [&](const Party& party) {
        std::ranges::copy(party.gangs, back_inserter(reversed));
      });
      if (Lineup other = first_fit(reversed); other.size() < lineup.size()) lineup.swap(other);
    }
    for (Party& party : lineup) {
      party.residents = static_cast<unsigned>(party.gangs.size());
      party.resident_cpus = party.cpus;
    }
    return lineup;
  }

  // Each gang takes one spare turn before any takes a second.
  void invite_guests(Lineup& lineup) const {
    struct Guest {
      Application* app;
      std::size_t home;
      std::size_t tried;  // The parties after its own that it has looked at.
    };
    std::vector<Guest> guests;
    for (std::size_t home = 0; home < lineup.size(); ++home) {
      for (Application* app : lineup[home].gangs) guests.push_back({app, home, 0});
    }
    const auto finds_no_host = [&](Guest& guest) {
      while (++guest.tried < lineup.size()) {
        if (join(lineup[(guest.home + guest.tried) % lineup.size()], guest.app)) return false;
      }
      return true;
    };
    while (!guests.empty()) {
      for (Guest& guest : guests) {
        if (finds_no_host(guest)) guest.app = nullptr;
      }
      std::erase_if(guests, [](const Guest& guest) { return guest.app == nullptr; });
    }
  }

 private:
  bool join(Party& party, Application* app) const {
    if (party.cpus.intersects(app->cpus)) return false;
    if (memory_) {
      const Bytes with = party.memory + total_of(app->charge);
      if (with > *memory_ && !party.gangs.empty()) return false;
      party.memory = with;
    }
    party.cpus |= app->cpus;
    party.gangs.push_back(app);
    return true;
  }

  Lineup first_fit(const Gangs& gangs) const {
    Lineup lineup;
    for (Application* app : gangs) {
      if (std::ranges::none_of(lineup, [&](Party& party) { return join(party, app); })) {
        join(lineup.emplace_back(), app);
      }
    }
    return lineup;
  }

  std::optional<Bytes> memory_;
};

std::vector<Apid> apids_of(const Gangs& gangs) {
  std::vector<Apid> apids(gangs.size());
  std::ranges::transform(gangs, apids.begin(), &Application::apid);
  return apids;
}

// By their old party, with the new ones last.
Gangs in_seating_order(const Gangs& launched, std::size_t parties) {
  std::vector<Gangs> by_home(parties + 1);
  for (Application* app : launched) {
    if (app->runnable()) {
      by_home[app->home.value_or(parties)].push_back(app);
    } else {
      app->home.reset();
    }
  }
  Gangs order;
  order.reserve(launched.size());
  for (const Gangs& gangs : by_home) order.insert(order.end(), gangs.begin(), gangs.end());
  return order;
}

}  // namespace

void Parties::seat(Application& app) {
  auto free =
      std::ranges::find_if(taken_, [&](const CpuSet& cpus) { return !cpus.intersects(app.cpus); });
  if (free == taken_.end()) free = taken_.emplace(free);
  *free |= app.cpus;
  app.home = free - taken_.begin();
}

void Parties::unseat(Application& app) {
  if (app.home) taken_[*app.home] -= app.cpus;
  app.home.reset();
}

// Each partition's lane. Partitions that were redrawn through a running gang must slice as one.
std::vector<unsigned> Parties::join_lanes(const Gangs& launched) const {
  std::vector<unsigned> lane_of(site_.partitions().size());
  std::iota(lane_of.begin(), lane_of.end(), 0);
  if (lane_of.size() == 1) return lane_of;
  for (const Application* app : launched) {
    const Cpu first = *app->cpus.begin();
    if (site_.partition_of(first).cpus.includes(app->cpus)) continue;
    for (const Cpu cpu : app->cpus) {
      const unsigned joined = lane_of[site_.partition_index(cpu)];
      const unsigned kept = lane_of[site_.partition_index(first)];
      std::ranges::replace(lane_of, joined, kept);
    }
  }
  return lane_of;
}

std::vector<unsigned> Parties::in(const Partition& partition) const {
  std::vector<unsigned> parties;
  for (unsigned party = 0; party < taken_.size(); ++party) {
    if (taken_[party].intersects(partition.cpus)) parties.push_back(party);
  }
  return parties;
}

void Parties::make_last(unsigned party, const Partition& partition, const Gangs& launched) {
  const unsigned last = in(partition).back();
  if (party == last) return;
  const CpuSet ours = taken_[party] & partition.cpus;
  const CpuSet theirs = taken_[last] & partition.cpus;
  taken_[party] = (taken_[party] - ours) | theirs;
  taken_[last] = (taken_[last] - theirs) | ours;
  for (Application* app : launched) {
    if ((app->home != party && app->home != last) || !partition.cpus.intersects(app->cpus))
      continue;
    app->home = app->home == party ? last : party;
  }
}

bool Parties::regroup(const Gangs& launched, bool mind_memory) {
  memory_limit_ = mind_memory ? std::optional(site_.outline().memory.total) : std::nullopt;
  lane_of_ = join_lanes(launched);
  std::vector<Gangs> lanes(lane_of_.size());
  for (Application* app : in_seating_order(launched, taken_.size())) {
    lanes[lane_of_[site_.partition_index(*app->cpus.begin())]].push_back(app);
  }
  everyone_.clear();
  for (const Gangs& gangs : lanes) everyone_.push_back(Seating(memory_limit_).arrange(gangs));
  return note_homes();
}

bool Parties::note_homes() {
  bool changed = false;
  taken_.clear();
  for (const Lineup& lineup : everyone_) {
    if (lineup.size() > taken_.size()) taken_.resize(lineup.size());
    for (unsigned index = 0; index < lineup.size(); ++index) {
      taken_[index] |= lineup[index].cpus;
      for (Application* app : lineup[index].gangs)
        changed |= std::exchange(app->home, index) != index;
    }
  }
  return changed;
}

void Parties::publish(const Gangs& launched) {
  const Seating seating(memory_limit_);
  const auto sleeps = [](const Application* app) { return app->asleep && app->home; };
  has_sleepers_ = site_.settings().run_beside_sleepers && std::ranges::any_of(launched, sleeps);
  awake_.clear();
  listing_.clear();
  for (Lineup& lineup : everyone_) {
    if (has_sleepers_) {
      Gangs gangs;
      for (const Party& party : lineup)
        std::ranges::remove_copy_if(party.gangs, back_inserter(gangs), sleeps);
      seating.invite_guests(awake_.emplace_back(seating.arrange(gangs)));
    }
    seating.invite_guests(lineup);
    for (const Party& party : lineup) listing_.push_back(apids_of(party.gangs));
  }
  write_timetable(launched);
}

void Parties::write_timetable(const Gangs& launched) {
  CpuSet seen;
  CpuSet shared;
  for (const CpuSet& cpus : taken_) {
    shared |= seen & cpus;
    seen |= cpus;
  }
  // One that yields for memory runs again when all the others sleep, wherever they are.
  const bool any_yielding = std::ranges::any_of(launched, &Application::yielding);
  timetable_.gangs.resize(launched.size());
  auto gang = timetable_.gangs.begin();
  for (const Application* app : launched) {
    // Field by field, so that the CPU sets keep their storage.
    gang->apid = app->apid();
    gang->uid = app->posting.uid;
    gang->cpus = app->cpus;
    gang->spanning_job = app->posting.spanning_job;
    gang->asleep = has_sleepers_ && app->asleep && app->runnable();
    gang->contended = app->runnable() && (any_yielding || shared.intersects(app->cpus));
    gang->lane = lane_of_[site_.partition_index(*app->cpus.begin())];
    ++gang;
  }
  timetable_.lanes.clear();
  for (const Lineup& lineup : awake()) {
    const Partition& partition = site_.partitions()[timetable_.lanes.size()];
    auto& lane =
        timetable_.lanes.emplace_back(Timetable::Lane{{}, partition.name, partition.slice});
    const std::vector<Duration> slices = share_time(lineup, partition.slice);
    for (const Party& party : lineup) {
      lane.parties.push_back({apids_of(party.gangs), slices[lane.parties.size()], party.residents});
    }
  }
}

}  // namespace psched::gang
