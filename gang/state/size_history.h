// How large the latest applications of one kind have become.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "config/units.h"

namespace psched::gang {

struct Size {
  Bytes peak = 0;
  Duration reached_after{};  // In slices.
  bool growing = false;      // Or cut short while it was, so that its true peak is not known.
  bool ended = false;
};

class SizeHistory {
 public:
  // It replaces what was noted of the same application.
  void note(Apid apid, const Size& size);
  // The largest. Once a few have ended it is the second largest, so that one outlier does not make
  // all the others wait.
  const std::optional<Size>& usual() const { return usual_; }

 private:
  std::vector<std::pair<Apid, Size>> latest_;
  std::optional<Size> usual_;
};

}  // namespace psched::gang
