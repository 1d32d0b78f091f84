// Hands a detached job to the daemon.
#pragma once

#include <map>
#include <span>
#include <string>

#include "psched/protocol/job_spec.h"

namespace psched::launch {

// With this process's environment, directory and umask.
protocol::JobSpec spec_from_here();

// Returns the job's id once it is stored. Throws Error for whatever can be seen to be wrong now, as
// with its words, its program or its files. `details` gets "directory", "output" and "error" added.
// It leaves this process in the job's directory.
Apid submit(protocol::JobSpec spec, protocol::JobOptions options,
            std::map<std::string, std::string> details = {},
            std::span<const std::string> lines = {});

}  // namespace psched::launch
