// What the scheduler asks of whoever drives it.
#pragma once

#include <string>
#include <variant>

#include "gang/api/request.h"

namespace psched::gang {

// It has moved to the launched list, and is in the timetable from now on.
struct Launch {
  Apid apid{};
  Places places;
  GpuIds gpus;
};
// Its owner should hear this.
struct Tell {
  Apid apid{};
  std::string text;
};
// It has to end, for this reason.
struct Terminate {
  Apid apid{};
  std::string reason;
  bool short_of_memory = false;  // Then it must not run again first, for it would only grow.
};
// It has to give its memory back. One that goes to swap stays launched, and gets no slices until
// there is room. Any other is to be checkpointed, and posted again with this `arrival`.
struct Park {
  Apid apid{};
  bool to_swap = false;
  std::uint64_t arrival = 0;
};
// A malleable application should take on this width. Until adapted() it keeps the old places too.
struct Adapt {
  Apid apid{};
  Places places;
};
// The state of its GPU is to go to the host's memory, where `bytes` are kept for it, or to come
// back. Scheduler::end_gpu_transfer() takes the answer.
struct TransferGpu {
  Apid apid{};
  bool to_host = false;
  Bytes bytes = 0;
};
using Action = std::variant<Launch, Tell, Terminate, Park, Adapt, TransferGpu>;

}  // namespace psched::gang
