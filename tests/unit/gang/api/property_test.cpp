// Random machines and histories against what must always hold. The seed is fixed unless RC_PARAMS
// is set, as in RC_PARAMS="max_success=5000" for a longer search from a new one.
#include <cstdlib>
#include <set>

#include "gang/rotation/rotation.h"
#include "gang/state/state.h"
#include "scenarios.h"

namespace psched::gang {
namespace {

template <class Property>
bool always(const Property& property) {
  setenv("RC_PARAMS", "seed=1 max_success=200", /*overwrite=*/0);
  return rc::check(property);
}

void require(bool holds, std::string_view otherwise) {
  if (!holds) RC_FAIL(std::string(otherwise));
}

// It asks only for a number of CPUs, so any that many will do.
bool is_plain(const Request& request) {
  return request == wide(request.pes(), {.time = request.time, .priority = request.priority});
}

// Plays events to a scheduler. An Error that it does not expect escapes and fails the property.
class History {
 public:
  explicit History(const Setup& setup)
      : rig(hardware_of(setup.nodes, setup.threads), setup.settings) {
    for (const NodeSpec& node : setup.nodes) cpus_ += node.cpus;
    rig->set_sharing(setup.sharing);
  }

  void play(const Event& event) {
    if (event.kind == EventKind::post) {
      post(event);
    } else if (!live.empty()) {
      disturb(event);
    }
    rig.wait(event.then_wait);
    rig.balance();
    for (auto asked = rig.take<Adapt>(); !asked.empty(); asked = rig.take<Adapt>()) {
      for (const Adapt& adapt : asked) {
        rig->adapted(adapt.apid, static_cast<unsigned>(adapt.places.size()));
      }
      rig.decide();
    }
  }

  struct Known {
    Request request;
    bool prime = false;
    bool measured = false;
  };

  Rig rig;
  std::map<Apid, Known> live;

 private:
  void post(const Event& event) {
    const Request& request = event.request;
    const Posting posting = rig.posting(request, event.uid);
    const FitResult result = rig->assess(posting);
    if (is_plain(request)) {
      require((result.fit == Fit::never) == (request.pes() > cpus_),
              "a plain request is refused if and only if it is wider than the machine: " +
                  result.reason);
      require(result.fit != Fit::later || !live.empty() || !drained_.empty(),
              "it waits although the machine is empty: " + result.reason);
    }
    if (result.fit == Fit::never) {
      require(error_of([&] { rig->post(posting); }) == result.reason, "post() and assess() differ");
      return;
    }
    live[rig.post(posting)] = {request};
    if (result.fit == Fit::now) {
      require(rig->places(posting.apid) == result.places, "it is not where assess() said");
    } else {
      require(!rig.launched(posting.apid), "it was launched, yet assess() said: " + result.reason);
    }
  }

  void disturb(const Event& event) {
    const Apid apid = std::next(live.begin(), event.app % std::ssize(live))->first;
    const std::vector<NodeStatus> nodes = rig->nodes();
    const NodeStatus& node = nodes[event.node % nodes.size()];
    switch (event.kind) {
      case EventKind::post:
        break;
      case EventKind::exit:
        rig->exit(apid);
        live.erase(apid);
        break;
      case EventKind::suspend:
        rig->suspend(apid, event.on);
        break;
      case EventKind::sleep:
        once_launched(apid, [&] { rig->report_asleep(apid, event.on); });
        break;
      case EventKind::prime:
        prime(apid, event.on);
        break;
      case EventKind::measure:
        once_launched(apid, [&] {
          rig->report_memory(apid, {{0, event.memory}});
          live[apid].measured = true;
        });
        break;
      case EventKind::couple:
        once_launched(apid, [&] {
          rig->report_activity(apid, {.coupled = !event.on, .load = event.node / 32.0});
        });
        break;
      case EventKind::drain:
        rig->set_node_attributes(node.nid, {event.on ? NodeState::admindown : NodeState::up});
        event.on ? drained_.insert(node.nid) : drained_.erase(node.nid);
        break;
      case EventKind::move:
        once_launched(apid, [&] { move(apid, node, !event.on); });
        break;
    }
  }

  static void require_refusal(std::string_view words, const auto& action) {
    const std::string error = error_of(action);
    require(error.find(words) != std::string::npos, fmt::format("not '{}' but '{}'", words, error));
  }

  void once_launched(Apid apid, const auto& action) {
    rig.launched(apid) ? action() : require_refusal("is still posted", action);
  }

  void prime(Apid apid, bool on) {
    const auto rival = [&](const auto& other) {
      return other.first != apid && other.second.prime &&
             rig.cpus(other.first).intersects(rig.cpus(apid));
    };
    if (on && std::ranges::any_of(live, rival)) {
      return require_refusal("is prime on some", [&] { rig->prime(apid, on); });
    }
    rig->prime(apid, on);
    live[apid].prime = on;
  }

  // Whether it is plain, and the node is up, empty and large enough.
  bool can_surely_move(Apid apid, const NodeStatus& node) const {
    const CpuSet cpus = CpuSet::of(node.cpus);
    const auto is_there = [&](const auto& other) { return rig.cpus(other.first).intersects(cpus); };
    return is_plain(live.at(apid).request) && !live.at(apid).measured &&
           !drained_.contains(node.nid) && cpus.size() >= rig.cpus(apid).size() &&
           std::ranges::none_of(live, is_there) &&
           !rig.scheduler.state().cpus().exclusive().intersects(cpus);
  }

  void move(Apid apid, const NodeStatus& node, bool arrives) {
    Places to;
    try {
      to = rig->plan_move(apid, {node.nid});
    } catch (const Error&) {
      if (!rig.launched(apid) || can_surely_move(apid, node)) throw;
      return;
    }
    require(nodes_of(to) == NodeSet{node.nid}, "the move leads to another node");
    const Places from = rig->places(apid);
    rig->begin_move(apid, to);
    rig->end_move(apid, arrives);
    require(rig->places(apid) == (arrives ? to : from), "it is not where the move left it");
  }

  unsigned cpus_ = 0;
  NodeSet drained_;
};

void check_places(const Request& request, const Places& places) {
  std::size_t cpus = 0;
  auto place = places.begin();
  for (const Part& part : request.parts) {
    for (unsigned pe = 0; pe < part.pes && place != places.end(); ++pe, ++place) {
      require(place->cpus.size() == part.depth * (request.msp ? kSspsPerMsp : 1),
              "a PE has the wrong number of CPUs");
      cpus += place->cpus.size();
    }
  }
  require(places.size() >= (request.least_pes > 0 ? request.least_pes : request.pes()),
          "a PE has no place");
  require(cpus_of(places).size() == cpus, "two PEs share a CPU");
}

void check_parties_and_factor(History& history) {
  Rig& rig = history.rig;
  std::set<Apid> in_a_party;
  for (const std::vector<Apid>& party : rig->parties()) {
    CpuSet taken;
    CpuSet taken_by_gangs;
    for (const Apid apid : party) {
      const bool is_gang = rig->treatment(apid).gang;
      require(!(is_gang ? taken : taken_by_gangs).intersects(rig.cpus(apid)),
              "a gang shares a CPU in its party");
      taken |= rig.cpus(apid);
      if (is_gang) taken_by_gangs |= rig.cpus(apid);
      in_a_party.insert(apid);
    }
  }
  std::map<Cpu, int> occupants;
  for (const auto& [apid, known] : history.live) {
    require(rig->reason(apid).empty() == in_a_party.contains(apid), "a wait has no reason");
    if (!rig.launched(apid)) continue;
    check_places(known.request, rig->places(apid));
    if (rig->state().applications().find(apid).preempted) continue;
    for (const Cpu cpu : rig.cpus(apid)) {
      require(++occupants[cpu] <= rig.settings.cpu_oversubscription, "a CPU is over its factor");
    }
  }
}

// Follows each timetable that it is given for one rotation.
class RotationChecker {
 public:
  void check(Scheduler& scheduler) {
    const Timetable& timetable = scheduler.timetable();
    const TimetableChanges changes = scheduler.take_timetable_changes();
    std::map<Apid, const Timetable::Gang*> gangs;
    for (const Timetable::Gang& gang : timetable.gangs) gangs[gang.apid] = &gang;
    std::erase_if(running_, [&](Apid apid) { return !gangs.contains(apid); });
    std::set<Apid> waiting;
    const auto& parties = timetable.lanes.at(0).parties;
    for (const Timetable::Party& party : parties) {
      waiting.insert(party.gangs.begin(), party.gangs.end());
    }

    rotation_.follow(changes);
    require(rotation_.timetable() == timetable, "the changes do not add up to the timetable");
    for (std::size_t turn = 0; turn <= parties.size(); ++turn) {
      const Switch change = rotation_.advance(clock_, {});
      for (const Apid apid : change.freeze) running_.erase(apid);
      for (const Apid apid : change.fill) running_.erase(apid);
      running_.insert(change.thaw.begin(), change.thaw.end());
      CpuSet taken;
      CpuSet taken_by_coupled;
      for (const Apid apid : running_) {
        waiting.erase(apid);
        const Timetable::Gang& gang = *gangs[apid];
        if (gang.exempt) continue;
        require(!(gang.independent ? taken_by_coupled : taken).intersects(gang.cpus),
                "a coupled gang does not have its CPU to itself");
        taken |= gang.cpus;
        if (!gang.independent) taken_by_coupled |= gang.cpus;
      }
      clock_ = rotation_.next_switch().value_or(clock_);
    }
    require(waiting.empty(), "a gang missed a rotation");
  }

 private:
  Rotation rotation_;
  std::set<Apid> running_;
  Time clock_;
};

void check_all_finish_and_leave_nothing(History& history) {
  Rig& rig = history.rig;
  for (const NodeStatus& node : rig->nodes()) rig->set_node_attributes(node.nid, {});
  for (const auto& [apid, known] : history.live) rig->suspend(apid, false);
  rig.decide();
  while (!rig->timetable().gangs.empty()) rig.exit(rig->timetable().gangs.front().apid);
  require(rig->posted().empty(), "it was accepted, yet the empty machine does not take it");
  for (const NodeStatus& node : rig->nodes())
    require(node.memory_charged == 0, "memory has leaked");
  require(rig->state().cpus().unoccupied() == rig->state().machine().cpus(), "a slot has leaked");
}

TEST(Properties, HoldThroughEveryHistoryAndNothingIsLeftOver) {
  EXPECT_TRUE(always([] {
    History history(*any_setup());
    RotationChecker rotation;
    for (const Event& event : *any_events()) {
      history.play(event);
      check_parties_and_factor(history);
      rotation.check(history.rig.scheduler);
    }
    check_all_finish_and_leave_nothing(history);
  }));
}

// With no factor, and gangs that grow old between events.
TEST(Properties, HoldWhileGangsAreDeferredAndNoneStarves) {
  std::size_t deferrals = 0;
  EXPECT_TRUE(always([&] {
    History history(*any_setup());
    Rig& rig = history.rig;
    rig.settings.cpu_oversubscription.reset();
    rig.set("/Gang/YoungSeconds=1");
    RotationChecker rotation;
    for (const Event& event : *any_events()) {
      history.play(event);
      rig.run(event.then_wait * 10);
      for (const Terminate& ended : rig.take<Terminate>()) {
        if (history.live.erase(ended.apid) > 0) rig.exit(ended.apid);
      }
      rotation.check(rig.scheduler);
      deferrals += rig->state().deferred().size();
      for (const auto& [apid, known] : history.live) {
        require(rig.share(apid) > 0 || !rig->reason(apid).empty() ||
                    rig->timetable().find(apid)->exempt,
                "a wait has no reason");
      }
    }
    std::map<Apid, Duration> deferred;
    for (const auto& [rivals, gangs] : rig->state().deferred()) {
      for (const Application* app : gangs) deferred[app->apid()] = app->in_slices;
    }
    rig.run(seconds(5 * (1 + deferred.size())));
    for (const auto& [apid, had] : deferred) require(rig.in_slices(apid) > had, "it starves");
    check_all_finish_and_leave_nothing(history);
  }));
  EXPECT_GT(deferrals, 0);
}

// Others keep the machine full, each for a while, and ever new users have used less.
TEST(Properties, AWideApplicationNeverStarves) {
  constexpr UserId kLastNewcomer = 500;
  EXPECT_TRUE(always([] {
    Rig rig(uniform(4, 4), (*any_setup()).settings);
    // The churn takes its choices from this list, round and round.
    const auto choices = *rc::gen::nonEmpty(
        rc::gen::container<std::vector<unsigned>>(rc::gen::exec([] { return roll(0, 9999); })));
    std::size_t drawn = 0;
    const auto draw = [&](std::size_t bound) {
      return static_cast<unsigned>(choices[drawn++ % choices.size()] % bound);
    };
    const auto churn = [&](UserId newcomer) {
      while (rig->posted().size() < 5) {
        Request request = wide(1 + draw(4));
        if (draw(2) == 1) request.time = hours(1 + draw(100));
        rig.post(request, draw(2) == 1 ? newcomer : 1);
      }
      for (const Application* app : rig->state().launched()) {
        rig->report_time(app->apid(), app->in_slices + hours(1));
      }
      // Any may end next, but none runs for ever.
      const auto& gangs = rig->timetable().gangs;
      require(!gangs.empty(), "nothing has been launched");
      rig.exit(gangs[newcomer % 4 == 0 ? 0 : draw(gangs.size())].apid);
      rig.wait(hours(1));
      rig.balance();
    };
    for (UserId uid = 2; uid < 20; ++uid) churn(uid);
    const Apid whole = rig.post(wide(16));
    const auto waits = [&] { return std::ranges::count(rig->posted(), whole) > 0; };
    for (UserId uid = 20; uid < kLastNewcomer && waits(); ++uid) churn(uid);
    require(!waits(), "it is still posted");
  }));
}

TEST(Properties, TheFitProbeAgreesWithTheScheduler) {
  std::map<Fit, unsigned> answers;
  unsigned questions = 0;
  EXPECT_TRUE(always([&] {
    History history(*any_setup());
    // The probe does not know whose job it is, and takes it to be last in the order.
    history.rig->remember(9, 1e9, {});
    history.rig->remember_run(9, "", 1, hours(1000));
    const auto requests = *rc::gen::container<std::vector<Request>>(4, rc::gen::exec(roll_request));
    for (const Event& event : *any_events()) {
      history.play(event);
      for (const Request& request : requests) {
        Posting posting = history.rig.posting(request, 9);
        posting.request.time.reset();
        posting.batch = true;
        const FitResult expected = history.rig->assess(posting);
        const FitResult answer = fit(history.rig->capacity(), posting.request);
        require(answer.fit == expected.fit, fmt::format("the probe: '{}'; the scheduler: '{}'",
                                                        answer.reason, expected.reason));
        ++answers[answer.fit];
        ++questions;
      }
    }
  }));
  for (const Fit each : {Fit::now, Fit::later, Fit::never})
    EXPECT_GT(answers[each], questions / 20);
}

}  // namespace
}  // namespace psched::gang
