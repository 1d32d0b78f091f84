// What an MPI library tells its launcher, through PMI-1 or PMIx.
#pragma once

#include <functional>

namespace psched::launch {

struct MpiEvent {
  enum Kind : int { initialized, finalized, aborted };

  Kind kind = initialized;
  unsigned rank = 0;
  int code = 0;  // Of an abort.
};

using MpiEventHandler = std::function<void(const MpiEvent&)>;

}  // namespace psched::launch
