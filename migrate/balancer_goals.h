// What a move could achieve. Each goal names a gang and the CPUs that it would have to go to;
// whether it fits there and is worth the cost is for the balancer to find out.
#pragma once

#include <vector>

#include "gang/slicing/timetabler.h"
#include "gang/state/state.h"

namespace psched::migrate {

enum class Purpose : unsigned char {
  leave,           // Its node is drained or booked, or a prime application has its CPUs.
  make_room,       // It is in the way of the first posted application.
  resume,          // It is preempted, and could run elsewhere.
  undefer,         // It is deferred, and those that go before it leave other CPUs.
  spread,          // It is independent, and other CPUs have fewer gangs that want to run.
  more_slices,     // Other CPUs are free in more parties than its own.
  empty_party,     // Its party's residents would all fit into the others.
  leave_sleepers,  // It shares its CPUs with sleepers while others are wholly free.
};

struct Goal {
  Purpose purpose = Purpose::leave;
  const gang::Application* app = nullptr;
  // For the last three purposes: the parties that it takes turns in, and its own among them.
  const gang::PartyList* parties = nullptr;
  const gang::Party* home = nullptr;
};

struct Target {
  CpuSet cpus;
  double gain = 0;  // In the share of time that it, or those that it makes way for, would run.
};

// Cheap enough to list after every decision. The most pressing come first.
std::vector<Goal> list_goals(const gang::State& state, const gang::Lanes& lanes);

// The best first.
std::vector<Target> targets_for(const gang::State& state, const Goal& goal);

std::string describe(const gang::State& state, const Goal& goal);

}  // namespace psched::migrate
