// One job of sacct's output or of psched's history, by column name.
#pragma once

#include <map>
#include <string>

#include "psched/sim/workload.h"

namespace psched::sim {

// The names are in lower case. A value that is not known is empty.
using Row = std::map<std::string, std::string, std::less<>>;

// Throws if these columns cannot describe a job.
void check_columns(const Row& row);
std::string id_of(const Row& row);
void add_row(const Row& row, Workload& workload);

}  // namespace psched::sim
