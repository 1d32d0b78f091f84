// The GPUs' drivers, as the services see them. GpuHelpers is the real one.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "psched/daemon/runtime/interface.h"
#include "psched/protocol/gpu_survey.h"

namespace psched::daemon {

class GpuDriver : public Interface {
 public:
  // Null while the driver does not answer.
  using TakeSurvey = std::function<void(const protocol::GpuSurvey*)>;
  // None if whatever did the work has died at it.
  using Transferred = std::function<void(const std::optional<protocol::TransferResult>&)>;

  // It calls `take` once before it returns, and then on the loop.
  virtual void watch(TakeSurvey take) = 0;
  virtual void transfer(Apid apid, bool to_host, const std::vector<int>& pids,
                        Transferred then) = 0;
};

}  // namespace psched::daemon
