// Several replays of one workload, side by side, and the figures that compare them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "psched/sim/experiment/figures.h"
#include "psched/sim/replay/replay.h"

namespace psched::sim {

struct Run {
  Scenario scenario;
  std::vector<std::string> swept;  // PATH=VALUE, for each parameter that differs between runs.
  Outcome outcome;
  Figures figures;

  std::string label() const;
};

// Each "PATH=A,B" of `sweeps` multiplies the gang policy's runs. Throws for a bad value.
std::vector<Run> plan_runs(const Scenario& base, const std::vector<Policy>& policies,
                           const std::vector<std::string>& sweeps);

// In parallel. Meanwhile `show` is called a few times a second with the part that is done.
void run_all(const Workload& workload, std::vector<Run>& runs,
             const std::function<void(double done)>& show);

}  // namespace psched::sim
