// AMD's GPUs, from the files of its compute driver, KFD.
#pragma once

#include <string>
#include <vector>

#include "psched/protocol/gpu_survey.h"

namespace psched::gpus {

class Kfd {
 public:
  // In the order in which ROCm numbers them.
  std::vector<protocol::GpuDevice> find_devices();
  // Of those that were last found.
  std::vector<protocol::GpuReading> read() const;

 private:
  struct Found {
    protocol::GpuDevice device;
    std::uint64_t id = 0;
    std::uint64_t hive = 0;  // The GPUs of one are linked.
  };

  static Found inspect(const std::string& folder);

  std::vector<Found> found_;
};

}  // namespace psched::gpus
