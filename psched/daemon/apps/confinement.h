// An application's places and limits, in the terms in which the kernel enforces them.
#pragma once

#include "config/hardware.h"
#include "kernel_iface/hard_limits.h"
#include "psched/daemon/apps/application.h"

namespace psched::daemon {

kernel::Confinement confinement_of(const Application& app, const Hardware& hardware);

// The shepherd gives each PE its limits, but is the user's own program. These it cannot undo.
kernel::HardLimits hard_limits_of(const protocol::ProcessLimits& limits);

}  // namespace psched::daemon
