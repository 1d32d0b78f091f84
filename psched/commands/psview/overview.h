// What psview shows: the daemon, the party map, both lists, the jobs, the users, and the nodes.
#pragma once

#include <optional>

#include "gang/api/snapshot.h"
#include "psched/commands/common/job_queries.h"
#include "psched/commands/common/table.h"

namespace psched::commands {

struct Screen {
  std::size_t width = 80;
  // With a height, nothing is wider or higher than the screen, and each list says what it omits.
  std::optional<std::size_t> height;
  bool colour = false;
};

Lines overview(const gang::Snapshot& snapshot, Time now, const Screen& screen,
               const JobListing& listing = {});

}  // namespace psched::commands
