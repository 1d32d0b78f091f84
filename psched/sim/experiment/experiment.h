// Several replays of one workload, side by side, and the figures that compare them.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "psched/sim/replay/replay.h"

namespace psched::sim {

// Slowdown is reported apart for jobs that ran for up to each of these times.
struct LengthClass {
  const char* name;
  Duration up_to;
};
inline constexpr std::array<LengthClass, 5> kLengthClasses{{{"to 1 min", std::chrono::minutes(1)},
                                                            {"to 10 min", std::chrono::minutes(10)},
                                                            {"to 1 h", std::chrono::hours(1)},
                                                            {"to 6 h", std::chrono::hours(6)},
                                                            {"longer", Duration::max()}}};

struct Figures {
  double mean_response_s = 0;
  double max_response_s = 0;
  // The mean of max(1, response / max(run time, 10 s)).
  double mean_bounded_slowdown = 0;
  // The trace's CPU seconds over the machine's, from the first submission to the last end.
  double utilization = 0;
  double makespan_s = 0;
  std::array<unsigned, kLengthClasses.size()> jobs_by_length{};
  std::array<double, kLengthClasses.size()> slowdown_by_length{};
};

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
