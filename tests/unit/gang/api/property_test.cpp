// Random machines and random histories, from fixed seeds, against what must always hold.
#include <random>
#include <set>

#include "gang/rotation/rotation.h"
#include "gang/state/state.h"
#include "rig.h"

namespace psched::gang {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  unsigned roll(unsigned least, unsigned most) {
    return least + static_cast<unsigned>(engine_() % (most - least + 1));
  }
  bool one_in(unsigned odds) { return roll(1, odds) == 1; }
  unsigned maybe(unsigned odds, unsigned most) { return one_in(odds) ? roll(1, most) : 0; }

 private:
  std::mt19937 engine_;
};

Hardware random_hardware(Dice& dice) {
  const unsigned threads = dice.roll(1, 2);
  std::vector<NodeSpec> nodes{{0, threads * dice.roll(1, 4), kGiB * dice.roll(2, 4)}};
  for (unsigned more = dice.roll(0, 4); more > 0; --more) {
    nodes.push_back(
        {nodes.back().id + dice.roll(1, 2), threads * dice.roll(0, 4), kGiB * dice.roll(0, 4)});
  }
  return hardware_of(nodes, threads);
}

std::vector<std::string> random_settings(Dice& dice) {
  return {fmt::format("/Gang/CpuOversubscription={}", dice.roll(1, 4)),
          fmt::format("/Place/Strategy={}", names_of(Strategy{}).at(dice.roll(0, 2))),
          fmt::format("/Machine/NodeType={}", names_of(NodeType{}).at(dice.maybe(2, 4))),
          fmt::format("/Place/StrictNodes={}", dice.one_in(4)),
          "/Machine/SspsPerMsp=2",
          "/Machine/Gasids=2"};
}

Request random_request(Dice& dice) {
  Request request{.msp = dice.one_in(8),
                  .accelerated = dice.one_in(8),
                  .exclusive = dice.one_in(12),
                  .strict_memory = dice.one_in(8)};
  for (unsigned parts = 1 + dice.maybe(6, 1); parts > 0; --parts) {
    Part& part = request.parts.emplace_back(Part{.pes = dice.roll(1, dice.one_in(3) ? 12 : 3),
                                                 .depth = 1 + dice.maybe(4, 2),
                                                 .pes_per_node = dice.maybe(5, 4),
                                                 .pes_per_numa = dice.maybe(10, 2),
                                                 .numa_per_node = dice.maybe(12, 2),
                                                 .memory_per_pe = dice.maybe(3, 1500) * kMiB});
    if (dice.one_in(6)) part.nodes = NodeSet::range(dice.roll(0, 1), dice.roll(1, 4));
    if (!request.msp) part.threads_per_core = dice.maybe(10, 2);
  }
  if (dice.one_in(3)) request.time = seconds(dice.roll(1, 100));
  return request;
}

class History {
 public:
  explicit History(unsigned seed) : dice(seed), rig(random_hardware(dice), random_settings(dice)) {}

  void step() {
    const unsigned kind = dice.roll(0, 19);
    try {
      kind < 9 || live.empty()
          ? post()
          : disturb(kind,
                    std::next(live.begin(), dice.roll(0, static_cast<unsigned>(live.size()) - 1))
                        ->first);
    } catch (const Error&) {
      ++refused;
    }
    rig.wait(milliseconds(dice.roll(0, 2000)));
    rig.balance();
    for (const Adapt& adapt : rig.take<Adapt>())
      rig->adapted(adapt.apid, static_cast<unsigned>(adapt.places.size()));
    rig.decide();
  }

  Dice dice;
  Rig rig;
  std::map<Apid, Request> live;
  unsigned refused = 0;

 private:
  void post() {
    Request request = random_request(dice);
    request.priority = static_cast<int>(dice.maybe(10, 2));
    request.least_pes = dice.maybe(10, 2);
    const Posting posting = rig.posting(request, dice.roll(1, 3));
    const FitResult verdict = rig->assess(posting);
    if (verdict.fit == Fit::never) {
      EXPECT_EQ(error_of([&] { rig->post(posting); }), verdict.reason);
      return;
    }
    live[rig.post(posting)] = request;
    if (verdict.fit == Fit::now) {
      EXPECT_EQ(rig->places(posting.apid), verdict.places);
    } else if (rig.launched(posting.apid)) {
      // Its claim reorders the parties, and that can merge two of them.
      EXPECT_THAT(verdict.reason, HasSubstr("in one party"));
    }
  }

  void disturb(unsigned kind, Apid apid) {
    const Nid nid =
        rig->nodes().at(dice.roll(0, static_cast<unsigned>(rig->nodes().size()) - 1)).nid;
    if (kind == 9) return rig->suspend(apid, dice.one_in(2));
    if (kind == 10) return rig->report_asleep(apid, dice.one_in(2));
    if (kind == 11) return rig->prime(apid, dice.one_in(3));
    if (kind == 12) return rig->report_memory(apid, {{0, dice.roll(0, 1000) * kMiB}});
    if (kind == 13)
      return rig->set_node_attributes(nid, {dice.one_in(3) ? NodeState::admindown : NodeState::up});
    if (kind == 14) {
      rig->begin_move(apid, rig->plan_move(apid, {nid}));
      return rig->end_move(apid, !dice.one_in(3));
    }
    rig->exit(apid);
    live.erase(apid);
  }
};

void check_places(const Request& request, const Places& places) {
  std::size_t cpus = 0;
  auto place = places.begin();
  for (const Part& part : request.parts) {
    for (unsigned pe = 0; pe < part.pes && place != places.end(); ++pe, ++place) {
      EXPECT_EQ(place->cpus.size(), part.depth * (request.msp ? 2 : 1));
      cpus += place->cpus.size();
    }
  }
  EXPECT_GE(places.size(), request.least_pes > 0 ? request.least_pes : request.pes());
  EXPECT_EQ(cpus_of(places).size(), cpus) << "two PEs share a CPU";
}

void check_parties_and_factor(History& history) {
  Rig& rig = history.rig;
  std::set<Apid> seated;
  for (const std::vector<Apid>& party : rig->parties()) {
    CpuSet taken;
    for (const Apid apid : party) {
      EXPECT_FALSE(taken.intersects(rig.cpus(apid))) << "a CPU is twice in a party";
      taken |= rig.cpus(apid);
      seated.insert(apid);
    }
  }
  std::map<Cpu, int> holders;
  for (const auto& [apid, request] : history.live) {
    EXPECT_EQ(rig->reason(apid).empty(), seated.contains(apid)) << "every wait has a reason";
    if (!rig.launched(apid)) continue;
    check_places(request, rig->places(apid));
    if (rig->state().find(apid).preempted) continue;
    for (const Cpu cpu : rig.cpus(apid))
      EXPECT_LE(++holders[cpu], rig.settings.cpu_oversubscription);
  }
}

// Follows the timetable for one rotation.
void check_rotation(const Timetable& timetable, Rotation& rotation, std::set<Apid>& running,
                    Time& clock) {
  std::map<Apid, const Timetable::Gang*> gangs;
  for (const Timetable::Gang& gang : timetable.gangs) gangs[gang.apid] = &gang;
  std::erase_if(running, [&](Apid apid) { return !gangs.contains(apid); });
  std::set<Apid> waiting;
  const auto& parties = timetable.lanes.at(0).parties;
  for (const Timetable::Party& party : parties)
    waiting.insert(party.gangs.begin(), party.gangs.end());

  rotation.follow(timetable);
  for (std::size_t turn = 0; turn <= parties.size(); ++turn) {
    const Switch change = rotation.advance(clock, {});
    for (const Apid apid : change.freeze) running.erase(apid);
    running.insert(change.thaw.begin(), change.thaw.end());
    CpuSet taken;
    for (const Apid apid : running) {
      waiting.erase(apid);
      if (gangs[apid]->asleep) continue;
      EXPECT_FALSE(taken.intersects(gangs[apid]->cpus)) << "two gangs run on one CPU";
      taken |= gangs[apid]->cpus;
    }
    clock = rotation.next_switch().value_or(clock);
  }
  EXPECT_THAT(waiting, IsEmpty()) << "a gang missed a rotation";
}

constexpr unsigned kSeeds = 150;
constexpr int kSteps = 100;

TEST(Properties, HoldThroughEveryHistoryAndNothingIsLeftOver) {
  for (unsigned seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    History history(seed);
    Rig& rig = history.rig;
    Rotation rotation;
    std::set<Apid> running;
    Time clock;
    for (int step = 0; step < kSteps && !HasFailure(); ++step) {
      history.step();
      check_parties_and_factor(history);
      check_rotation(rig->timetable(), rotation, running, clock);
    }

    for (const NodeStatus& node : rig->nodes()) rig->set_node_attributes(node.nid, {});
    for (const auto& [apid, request] : history.live) rig->suspend(apid, false);
    for (rig.decide(); !rig->timetable().gangs.empty();)
      rig.exit(rig->timetable().gangs.front().apid);
    EXPECT_THAT(rig->posted(), IsEmpty())
        << "it was accepted, yet the empty machine does not take it";
    for (const NodeStatus& node : rig->nodes()) EXPECT_EQ(node.memory_charged, 0);
    EXPECT_EQ(rig->state().cpus.unheld(), rig->state().machine.cpus());
  }
}

// Others keep the machine full, each for a while, and ever new users have the better tickets.
TEST(Properties, AWideApplicationNeverStarves) {
  constexpr unsigned kPatience = 1000;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    Rig rig(uniform(4, 4), random_settings(dice));
    const auto churn = [&](UserId uid) {
      while (rig->posted().size() < 5) {
        Request request = wide(dice.roll(1, 4));
        if (dice.one_in(2)) request.time = seconds(dice.roll(1, 100));
        rig.post(request, dice.one_in(2) ? uid : 1);
      }
      const auto& gangs = rig->timetable().gangs;
      for (const Timetable::Gang& gang : gangs) {
        rig->report_time(gang.apid, rig->state().find(gang.apid).in_slices + seconds(1));
      }
      rig.exit(gangs.at(dice.roll(0, static_cast<unsigned>(gangs.size()) - 1)).apid);
      rig.wait(seconds(1));
      rig.balance();
    };
    for (UserId uid = 2; uid < 20; ++uid) churn(uid);
    const Apid whole = rig.post(wide(16));
    const auto waits = [&] { return std::ranges::count(rig->posted(), whole) > 0; };
    for (UserId uid = 20; uid < kPatience && waits(); ++uid) churn(uid);
    ASSERT_FALSE(waits()) << "seed " << seed;
  }
}

TEST(Properties, TheFitProbeAgreesWithTheScheduler) {
  std::map<Fit, unsigned> answers;
  for (unsigned seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    History history(seed);
    for (int step = 0; step < kSteps && !HasFailure(); ++step) {
      history.step();
      Posting posting = history.rig.posting(random_request(history.dice), 9);
      posting.request.time.reset();
      posting.batch = true;
      const FitResult expected = history.rig->assess(posting);
      const FitResult answer = fit(history.rig->capacity(), posting.request);
      EXPECT_EQ(answer.fit, expected.fit) << answer.reason << " / " << expected.reason;
      ++answers[answer.fit];
    }
  }
  for (const Fit each : {Fit::now, Fit::later, Fit::never})
    EXPECT_GT(answers[each], kSeeds * kSteps / 20);
}

}  // namespace
}  // namespace psched::gang
