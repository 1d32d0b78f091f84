// Made-up machines, and a scheduler with a clock and a balancer beside it.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "config/error.h"
#include "config/parameters.h"
#include "config/spelling.h"
#include "gang/api/scheduler.h"
#include "gang/state/state.h"
#include "migrate/balancer.h"

namespace psched::gang {

using std::chrono::hours;
using std::chrono::milliseconds;
using std::chrono::minutes;
using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

inline constexpr UserId kAnn = 1;
inline constexpr UserId kBob = 2;

struct NodeSpec {
  NumaId id = 0;
  unsigned cpus = 0;
  Bytes memory = 16 * kGiB;
};

// A package and an L3 for each node; nodes are further apart the more their ids differ.
inline Hardware hardware_of(const std::vector<NodeSpec>& nodes, unsigned threads = 1) {
  Hardware hardware;
  for (const NodeSpec& node : nodes) {
    const auto index = static_cast<unsigned>(hardware.numa.size());
    auto& numa = hardware.numa.emplace_back(Hardware::NumaNode{node.id, node.memory});
    for (const NodeSpec& other : nodes) {
      numa.distance[other.id] =
          10 + 5 * (std::max(node.id, other.id) - std::min(node.id, other.id));
    }
    for (unsigned count = 0; count < node.cpus; ++count) {
      const auto cpu = static_cast<Cpu>(hardware.cpus.size());
      hardware.cpus.push_back({cpu, cpu / threads, index, index, node.id});
    }
  }
  return hardware;
}

inline Hardware uniform(unsigned nodes, unsigned cpus, Bytes memory = 16 * kGiB) {
  std::vector<NodeSpec> specs;
  for (NumaId id = 0; id < nodes; ++id) specs.push_back({id, cpus, memory});
  return hardware_of(specs);
}

// With four applications to a CPU, so that a test can fill the machine.
inline Settings settings_of(const std::vector<std::string>& assignments) {
  Settings settings{.cpu_oversubscription = 4};
  for (const std::string& assignment : assignments) assign_parameter(settings, assignment);
  return settings;
}

// For a Rig: no parameter is set, not even the factor.
inline constexpr struct Untouched {
} kUntouched;

inline const std::string kSpaceSharing = "/Gang/CpuOversubscription=1";
inline const std::string kStrict = "/Place/StrictNodes=true";

inline Request one(const Part& part, Request request = {}) {
  request.parts = {part};
  return request;
}
inline Request wide(unsigned pes, const Request& request = {}) {
  return one({.pes = pes}, request);
}
inline Request on(NodeSet nodes, unsigned pes = 1) {
  return one({.pes = pes, .nodes = std::move(nodes)});
}

inline std::vector<Nid> nids(const Places& places) {
  std::vector<Nid> list;
  for (const Place& place : places) list.push_back(place.nid);
  return list;
}

inline std::string error_of(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

class Rig {
 public:
  explicit Rig(const Hardware& hardware, const std::vector<std::string>& assignments = {})
      : settings(settings_of(assignments)), scheduler(hardware, settings) {}
  Rig(const Hardware& hardware, Untouched /*tag*/) : scheduler(hardware, settings) {}

  Scheduler* operator->() { return &scheduler; }

  Posting posting(const Request& request, UserId uid = 1) {
    return {.apid = Apid{++last_apid_},
            .request = request,
            .uid = uid,
            .user = fmt::format("u{}", uid),
            .posted = now};
  }
  Apid post(const Posting& posting, const Claim& claim = {}) {
    scheduler.post(posting, claim);
    decide();
    return posting.apid;
  }
  Apid post(const Request& request, UserId uid = 1) { return post(posting(request, uid)); }
  void exit(Apid apid) {
    scheduler.exit(apid);
    decide();
  }
  void set(const std::string& assignment) {
    Settings changed = settings;
    assign_parameter(changed, assignment);
    scheduler.configure(changed);
    settings = changed;
    decide();
  }
  void decide() {
    do {
      for (Action& action : scheduler.decide(now)) actions.push_back(std::move(action));
    } while (scheduler.next_decision() == now);
  }
  void wait(Duration span) {
    now += span;
    decide();
  }
  // Like wait(), but every gang has its share of the time, and is charged for it.
  void run(Duration span) {
    for (const Time end = now + span; now < end;) {
      const Duration step = std::min(end, scheduler.next_decision().value_or(end)) - now;
      for (const Application* app : scheduler.state().launched()) {
        const auto had = std::chrono::round<Duration>(step * share(app->apid()));
        scheduler.report_time(app->apid(), app->in_slices + had);
        scheduler.charge(app->apid(), had * app->cpus.size());
      }
      wait(step);
    }
  }
  Duration in_slices(Apid apid) const {
    return scheduler.state().applications().find(apid).in_slices;
  }

  // Carries out every move that the balancer proposes now.
  std::vector<migrate::Move> balance(Duration each = milliseconds(1)) {
    std::vector<migrate::Move> moves;
    decide();
    while (auto move = balancer.propose(scheduler, now)) {
      scheduler.begin_move(move->apid, move->to);
      scheduler.end_move(move->apid, true);
      balancer.report(move->apid, true, 0, each, now);
      decide();
      moves.push_back(std::move(*move));
    }
    return moves;
  }

  FitResult assess(const Request& request) { return scheduler.assess(posting(request)); }
  std::string refusal(const Request& request) {
    const FitResult result = assess(request);
    return result.fit == Fit::never ? result.reason : "accepted";
  }
  std::vector<Nid> nids_for(const Request& request) { return nids(assess(request).places); }
  bool launched(Apid apid) const { return !scheduler.places(apid).empty(); }
  CpuSet cpus(Apid apid) const { return cpus_of(scheduler.places(apid)); }
  NodeSet nodes(Apid apid) const { return nodes_of(scheduler.places(apid)); }
  // The part of each rotation that it runs for.
  double share(Apid apid) const {
    for (const Timetable::Lane& lane : scheduler.timetable().lanes) {
      Duration all{};
      Duration own{};
      for (const Timetable::Party& party : lane.parties) {
        all += party.slice;
        own += party.slice * std::ranges::count(party.gangs, apid);
      }
      if (own > Duration::zero()) return to_seconds(own) / to_seconds(all);
    }
    return 0;
  }
  // Removes and returns the actions of one kind.
  template <class Kind>
  std::vector<Kind> take() {
    std::vector<Kind> taken;
    std::erase_if(actions, [&](const Action& action) {
      if (const auto* found = std::get_if<Kind>(&action)) taken.push_back(*found);
      return std::holds_alternative<Kind>(action);
    });
    return taken;
  }

  Settings settings;
  Scheduler scheduler;
  migrate::Balancer balancer;
  Time now{hours(1)};
  std::vector<Action> actions;

 private:
  std::uint64_t last_apid_ = 0;
};

}  // namespace psched::gang

namespace psched {
template <class Tag>
void PrintTo(const IdSet<Tag>& ids, std::ostream* out) {
  *out << '{' << format_ids(ids) << '}';
}
}  // namespace psched
