// Takes a malleable application from one width to the next, one change at a time. It has no socket:
// the daemon's widths and the PEs' messages go in, and what to do comes out.
#pragma once

#include <optional>
#include <vector>

#include "psched/adapt/wire.h"

namespace psched::launch {

class Resizer {
 public:
  // From `first` up to, but without, `end`.
  struct Pes {
    unsigned first = 0;
    unsigned end = 0;
  };
  struct Actions {
    Pes to_start;
    Pes recipients;
    AdaptMessage message{};
    std::optional<unsigned> settled_at;  // The width to tell the daemon.
  };

  // With `spawns`, PEs beyond the width have no process; otherwise they sleep.
  Resizer(unsigned width, unsigned most, bool spawns)
      : width_(width), most_(most), spawns_(spawns), wanted_(width) {}

  // Replaces any width that has not yet been passed on to the program.
  Actions want(unsigned width);
  Actions receive(const AdaptMessage& message);

 private:
  enum class Phase : unsigned char { unready, steady, spawning, changing, finished };

  Actions proceed();
  Actions message_to(AdaptKind kind, Pes recipients) const;

  unsigned width_;
  unsigned most_;
  bool spawns_;
  unsigned wanted_;
  unsigned next_ = 0;     // The width that it is changing to.
  unsigned awaited_ = 0;  // Spawned PEs that are not yet through MPI_Init.
  Phase phase_ = Phase::unready;
  AdaptMessage ready_{};  // It has rank 0's port.
};

}  // namespace psched::launch
