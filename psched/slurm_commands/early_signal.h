// --signal: a warning that the time limit is near.
#pragma once

#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {

// How much longer the signal can wait. A lead of the whole limit or more counts as half of it,
// since at once the program would not yet be ready for the signal.
Duration time_to_signal(Duration limit, Duration used, Duration lead);

// Leaves a process that signals this one when the application's limit is that near.
void schedule_signal(const EarlySignal& early, Apid apid);

}  // namespace psched::slurm_commands
