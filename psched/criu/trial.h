// Proves that a CRIU can bring back what it dumps. `criu check` does not: Ubuntu 22.04's passes it,
// and every process that it restores crashes.
#pragma once

#include <string>

namespace psched::criu {

// Throws, with the way out, if it is too old or cannot restore a trial process. Returns its
// version.
std::string prove(const std::string& program);
// The same, unless a note in the run directory says that this file has passed since the last boot.
void prove_once(const std::string& program, const std::string& run_directory);

// psched_criu with this argument is the trial process. It waits for SIGUSR1.
inline constexpr const char* kTrialArgument = "--trial";
int be_trial_process();

}  // namespace psched::criu
