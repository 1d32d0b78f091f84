// RapidCheck generators of machines, requests and histories of events. Every choice shrinks towards
// the plainest, and a history towards fewer events.
#pragma once

#include <fmt/ranges.h>
#include <rapidcheck.h>

#include <ostream>
#include <string>
#include <vector>

#include "rig.h"

namespace psched::gang {

// These three are for use inside rc::gen::exec().
inline unsigned roll(unsigned least, unsigned most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}
inline bool one_in(unsigned odds) { return roll(1, odds) == odds; }
inline unsigned maybe(unsigned odds, unsigned most) { return one_in(odds) ? roll(1, most) : 0; }

constexpr unsigned kSspsPerMsp = 2;

struct Setup {
  std::vector<NodeSpec> nodes;
  unsigned threads = 1;
  std::vector<std::string> settings;
  Sharing sharing = Sharing::none;
};

inline rc::Gen<Setup> any_setup() {
  return rc::gen::exec([] {
    Setup setup{.threads = roll(1, 2)};
    setup.nodes = {{0, setup.threads * roll(1, 4), kGiB * roll(2, 4)}};
    for (unsigned more = roll(0, 4); more > 0; --more) {
      setup.nodes.push_back(
          {setup.nodes.back().id + roll(1, 2), setup.threads * roll(0, 4), kGiB * roll(0, 4)});
    }
    setup.settings = {fmt::format("/Gang/CpuOversubscription={}", roll(1, 4)),
                      fmt::format("/Place/Strategy={}", names_of(Strategy{}).at(roll(0, 2))),
                      fmt::format("/Machine/NodeType={}", names_of(NodeType{}).at(maybe(2, 4))),
                      fmt::format("/Place/StrictNodes={}", one_in(4)),
                      fmt::format("/Machine/SspsPerMsp={}", kSspsPerMsp),
                      "/Machine/Gasids=2"};
    setup.sharing = static_cast<Sharing>(roll(0, 2));
    return setup;
  });
}

inline Request roll_request() {
  Request request = wide(roll(1, one_in(3) ? 12 : 3));
  if (one_in(3)) request.time = seconds(roll(1, 100));
  // The fate of a request with no other flags is known without asking the scheduler.
  if (!one_in(2)) return request;

  request.msp = one_in(6);
  request.accelerated = one_in(6);
  request.exclusive = one_in(8);
  request.strict_memory = one_in(6);
  if (one_in(5)) request.parts.push_back({.pes = roll(1, 3)});
  for (Part& part : request.parts) {
    part.depth = 1 + maybe(4, 2);
    part.pes_per_node = maybe(4, 4);
    part.pes_per_numa = maybe(8, 2);
    part.numa_per_node = maybe(10, 2);
    part.memory_per_pe = maybe(3, 1500) * kMiB;
    if (one_in(5)) part.nodes = NodeSet::range(roll(0, 1), roll(1, 4));
    if (!request.msp) part.threads_per_core = maybe(8, 2);
  }
  return request;
}

PSCHED_ENUM(EventKind, post, exit, suspend, sleep, prime, measure, drain, move, couple);

struct Event {
  EventKind kind = EventKind::post;
  Request request;
  UserId uid = 1;
  // Indices, taken modulo what there is, so that they still mean something in a shorter history.
  unsigned app = 0;
  unsigned node = 0;
  bool on = false;  // For a move: it fails.
  Bytes memory = 0;
  milliseconds then_wait{};
};

inline rc::Gen<std::vector<Event>> any_events() {
  using enum EventKind;
  const auto kind = rc::gen::weightedElement<EventKind>({{9, post},
                                                         {5, exit},
                                                         {1, suspend},
                                                         {1, sleep},
                                                         {1, prime},
                                                         {1, measure},
                                                         {1, drain},
                                                         {2, move},
                                                         {4, couple}});
  return rc::gen::container<std::vector<Event>>(rc::gen::exec([kind] {
    Event event{.kind = *kind, .then_wait = milliseconds(roll(0, 2000))};
    if (event.kind == post) {
      event.request = roll_request();
      event.request.priority = static_cast<int>(maybe(10, 2));
      event.request.least_pes = maybe(10, 2);
      event.uid = roll(1, 3);
    } else {
      event.app = roll(0, 63);
      event.node = roll(0, 63);
      event.on = one_in(3);
      if (event.kind == measure) event.memory = roll(0, 1000) * kMiB;
    }
    return event;
  }));
}

// RapidCheck prints a counterexample with these.
inline void showValue(const Setup& setup, std::ostream& out) {
  for (const NodeSpec& node : setup.nodes) {
    out << fmt::format("NUMA node {}: {} CPUs, {} GB; ", node.id, node.cpus, node.memory / kGiB);
  }
  out << fmt::format("{} threads a core; sharing {}; {}", setup.threads,
                     static_cast<int>(setup.sharing), fmt::join(setup.settings, " "));
}

inline void showValue(const Request& request, std::ostream& out) {
  const auto flag = [&](std::string_view name, const auto& value, decltype(value) unsaid = {}) {
    if (value != unsaid) out << ' ' << name << ' ' << value;
  };
  for (const Part& part : request.parts) {
    flag("-n", part.pes);
    flag("-d", part.depth, 1);
    flag("-N", part.pes_per_node);
    flag("-S", part.pes_per_numa);
    flag("-sn", part.numa_per_node);
    flag("-j", part.threads_per_core);
    flag("-m", part.memory_per_pe / kMiB);
    flag("-L", format_ids(part.nodes.value_or(NodeSet{})));
  }
  flag("--msp", request.msp);
  flag("-A", request.accelerated);
  flag("-F", request.exclusive);
  flag("-ss", request.strict_memory);
  flag("--time", to_seconds(request.time.value_or(Duration{})));
  flag("priority", request.priority);
  flag("least", request.least_pes);
}

inline void showValue(const Event& event, std::ostream& out) {
  out << "\n  " << names_of(event.kind).at(static_cast<std::size_t>(event.kind));
  if (event.kind == EventKind::post) {
    showValue(event.request, out);
    out << " user " << event.uid;
  } else {
    out << fmt::format(" app {} node {} on {} memory {}", event.app, event.node, event.on,
                       event.memory);
  }
  out << ", wait " << event.then_wait.count() << " ms";
}

}  // namespace psched::gang
