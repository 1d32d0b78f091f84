// An application's places and limits, in the terms in which the kernel enforces them.
#pragma once

#include "config/hardware.h"
#include "kernel_iface/hard_limits.h"
#include "psched/daemon/apps/application.h"

namespace psched::daemon {

kernel::Confinement confinement_of(const Application& app, const Hardware& hardware);

// Whether it has nothing to gain from a moment outside its cgroups: no limit, and no batch job.
bool can_start_unconfined(const Application& app);

// The shepherd gives each PE its limits, but is the user's own program. These it cannot undo.
kernel::HardLimits hard_limits_of(const protocol::ProcessLimits& limits);

}  // namespace psched::daemon
