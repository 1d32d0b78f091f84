// What the launcher of a Slurm job or step says of its end, in the words that tools look for.
#pragma once

#include <string>

#include "psched/launch/shepherd/report.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

// Prints it, for the job or the step that our environment names.
void tell_as_slurm(const protocol::Notice& notice, Apid apid);
// For a report of a task that has failed.
std::string failure_as_slurm(const Report& report);

}  // namespace psched::launch
