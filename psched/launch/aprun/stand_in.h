// Does aprun's part for an application that was restored without one. It runs as the owner, in the
// shepherd's parent, with the job's output as stderr and its notes as protocol::kNotesDescriptor.
#pragma once

#include "kernel_iface/descriptor.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

struct StandIn {
  // Our ends of the shepherd's links.
  kernel::Descriptor orders;
  kernel::Descriptor reports;

  // Until the application ends, or a checkpoint stops it again.
  void run(pid_t shepherd, const protocol::CheckpointOrder& order);
};

}  // namespace psched::launch
