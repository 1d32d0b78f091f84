// How the gangs of one lane share CPUs other than by taking turns: who is exempt from turns, with
// what weights the kernel divides the time, and who may use more CPUs than its own.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "gang/api/timetable.h"
#include "gang/state/state.h"

namespace psched::gang {

class LaneSharing {
 public:
  // `gangs` are all of the lane's that are runnable.
  LaneSharing(const State& state, Applications gangs);

  const PartyRules& rules() const { return rules_; }
  // It stays thawed whoever's turn it is: it sleeps, feeds GPUs, or needs too little to be worth a
  // turn.
  bool exempt(const Application& app) const {
    return sleeps(app) || app.feeds_gpus || exempt_.contains(&app);
  }
  bool sleeps(const Application& app) const { return app.asleep && beside_sleepers_; }
  // Fills in all that the timetable says of how it shares its CPUs.
  void describe(const Application& app, Timetable::Gang& gang) const;

 private:
  void weigh(Applications gangs);
  void exempt_light_gangs(std::vector<const Application*> candidates);
  unsigned weight_of(const Application& app) const;
  CpuSet pool_of(const Application& app) const;

  const State& state_;
  bool beside_sleepers_;
  PartyRules rules_;
  CpuSet crowded_;                           // With several gangs.
  CpuSet loaded_;                            // With several that have some load.
  std::vector<const Application*> coupled_;  // Those that are awake.
  std::unordered_map<const Application*, double> weights_;
  std::unordered_set<const Application*> exempt_;
};

}  // namespace psched::gang
