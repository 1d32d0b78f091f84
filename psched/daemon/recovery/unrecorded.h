#pragma once

#include <vector>

#include "psched/daemon/storage/app_journal.h"

namespace psched::daemon {

// Thaws the apteams that have cgroups and are not among `known`, as when a record was damaged: they
// run on, unsliced. So do any processes outside psched that took turns. Returns the highest of
// their apids, which no new application may get.
Apid thaw_unrecorded(const AppJournal& journal, const std::vector<AppRecord>& known);

}  // namespace psched::daemon
