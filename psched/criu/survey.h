// Looks over a frozen apteam before a dump. It throws for one that root must not, or could not,
// bring back.
#pragma once

#include <vector>

#include "kernel_iface/descriptor.h"
#include "psched/criu/connections.h"
#include "psched/criu/manifest.h"
#include "psched/criu/namespaces.h"
#include "psched/protocol/checkpoint.h"

namespace psched::criu {

struct Survey {
  Manifest manifest;
  std::vector<kernel::Descriptor> streams;  // Our own copies of the manifest's.
  Connections connections;
};

Survey survey(const protocol::CheckpointOrder& order, const Namespaces& namespaces);

}  // namespace psched::criu
