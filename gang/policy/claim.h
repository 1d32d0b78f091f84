// What keeps a wide application from starving: the first posted application of a partition that
// does not fit is promised enough CPUs in its last party, and later ones must work around that.
#pragma once

#include <optional>

#include "gang/state/application.h"

namespace psched::gang {

class State;

struct Claim {
  Apid holder{};
  unsigned partition = 0;
  CpuSet cpus;
  MemoryUse memory;
  bool exclusive = false;
  bool accelerated = false;
  // The time in slices until it could start, if those in its way all gave a --time.
  std::optional<Duration> wait;
};

// The room that is likely to come free first. None if no exit would let it start.
std::optional<Claim> stake_claim(State& state, const Application& app);
// Takes up room that has come free since.
void renew_claim(State& state, const Application& app, Claim& claim);
void estimate_wait(const State& state, const Application& app, Claim& claim);
// The party that it is promised a seat in; none while another can be added.
std::optional<unsigned> last_party(const State& state, const Claim& claim);
// Its CPUs that the gangs of that party still have.
CpuSet seated_in_its_way(const State& state, const Claim& claim);
// Those, and the ones where it has no slot yet.
CpuSet blocked_cpus(const State& state, const Claim& claim);

}  // namespace psched::gang
