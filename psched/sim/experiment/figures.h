// What one replay comes to.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "psched/sim/replay/replay.h"

namespace psched::sim {

// Of some jobs. One job's is max(1, response / max(run time, 10 s)).
struct Slowdown {
  std::string name;
  unsigned jobs = 0;
  double mean = 0;
  double p95 = 0;
  double p99 = 0;
};

// By what factor, either way, a response differed from the one estimated at submission.
struct EstimateError {
  unsigned jobs = 0;  // That had an estimate.
  double median = 0;
  double p90 = 0;
  double late = 0;  // The part of them that took over a tenth longer.
};

struct Figures {
  double mean_response_s = 0;
  double max_response_s = 0;
  // The trace's CPU seconds over the machine's, from the first submission to the last end.
  double utilization = 0;
  double makespan_s = 0;
  Slowdown slowdown;
  // Each has the same groups for every replay of one workload.
  std::vector<Slowdown> by_length;
  std::vector<Slowdown> by_width;
  std::vector<Slowdown> by_user;  // Those with the most jobs first.
  std::optional<EstimateError> estimate_error;
};

Figures figures_of(const Workload& workload, const Scenario& scenario, const Outcome& outcome);

// One way of grouping the jobs, for a table or a chart.
struct Breakdown {
  const char* title;
  std::vector<Slowdown> Figures::*groups;
};
inline constexpr std::array<Breakdown, 3> kBreakdowns{{{"run time", &Figures::by_length},
                                                       {"width", &Figures::by_width},
                                                       {"user", &Figures::by_user}}};
inline constexpr std::size_t kMostGroupsShown = 6;

}  // namespace psched::sim
