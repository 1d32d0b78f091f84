// Puts one gang into a mode, with no more writes to the kernel than that takes. The slicer's own.
#pragma once

#include <optional>

#include "psched/daemon/slicing/gang.h"

namespace psched::daemon {

class Throttle {
 public:
  explicit Throttle(GangPtr gang) : gang_(std::move(gang)), cpu_(gang_->team().cpu()) {}

  Gang& gang() const { return *gang_; }
  bool can_fill() const { return cpu_.has_value(); }

  // Does not wait for it to stop. True if a member is dumping core, and has been spared.
  bool freeze();
  void fill();
  void run();
  // A new weight takes effect at once, or when the gang has stopped filling. True if some of it is
  // running that a freeze has spared so far and must now stop.
  bool follow(const gang::Timetable::Gang& listed);

 private:
  static constexpr unsigned kIdle = 0;

  void write_weight(unsigned weight);
  void thaw_into(gang::Mode mode);

  GangPtr gang_;
  std::optional<kernel::CpuControl> cpu_;
  unsigned weight_ = gang::kUsualWeight;
  std::optional<unsigned> written_;  // An earlier daemon may have left any.
};

}  // namespace psched::daemon
