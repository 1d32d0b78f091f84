// The second part of a seed. People take back their own orders, and do nothing else: they resume
// what they have suspended, restart what they have stored, and so on. All work must then end, and
// leave nothing behind.
#pragma once

#include "users.h"

namespace psched::daemon::simulation {

// Throws a Violation if not.
void let_all_end(Host& host, Users& users);

}  // namespace psched::daemon::simulation
