// Finds the open files that an application shares with processes outside it: aprun's links, its
// terminal, pipelines, redirections, and connections to local services. CRIU cannot save these.
#pragma once

#include <vector>

#include "psched/criu/survey.h"

namespace psched::criu {

// Its streams and its connections. `processes` are frozen, and the shepherd is the first.
void add_open_files(const std::vector<pid_t>& processes, const protocol::ShepherdLinks& links,
                    Survey& survey);

// Where the process that stays on after a stop holds the first stream. The rest follow.
inline constexpr int kFirstHeldStream = 16;

}  // namespace psched::criu
