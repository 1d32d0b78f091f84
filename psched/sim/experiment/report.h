// The results of an experiment, for people, for programs, and as a picture.
#pragma once

#include <string>
#include <vector>

#include "psched/sim/experiment/experiment.h"

namespace psched::sim {

std::string report_text(const Workload& workload, const std::vector<Run>& runs);
// One run's figures, or {"runs": [...]} of several.
std::string report_json(const Workload& workload, const std::vector<Run>& runs);
// Utilisation through time, and slowdown by job length.
std::string report_svg(const std::vector<Run>& runs);

}  // namespace psched::sim
