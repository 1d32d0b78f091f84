// aprun as the daemon starts it, for one run of a detached job's task. It begins with the daemon's
// privileges, and gives them up before it reads anything that a user wrote.
#pragma once

namespace psched::launch {

// Returns aprun's exit status.
int run_task();

}  // namespace psched::launch
