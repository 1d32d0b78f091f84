// NVIDIA's GPUs, through NVML.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "psched/gpus/driver_library.h"
#include "psched/protocol/gpu_survey.h"

namespace psched::gpus {

class Nvml {
 public:
  bool is_installed() const { return static_cast<bool>(library_); }
  // Why the driver does not work, or nothing. It may be tried again.
  std::string start();

  // In the order of the PCI bus. A card that is cut into MIG instances is listed as those.
  std::vector<protocol::GpuDevice> find_devices();
  // Of those that were last found.
  std::vector<protocol::GpuReading> read();

 private:
  using Handle = void*;
  struct Found {
    Handle handle = nullptr;
    Handle card = nullptr;  // The same, unless it is an instance.
    protocol::GpuDevice device;
    std::uint64_t last_sample = 0;
  };
  struct Memory {
    Bytes usable = 0;
    Bytes used = 0;
  };

  std::string describe(int status) const;
  std::string text_of(const char* call, Handle handle) const;
  std::optional<unsigned> number_of(const char* call, Handle handle) const;
  std::optional<Memory> memory_of(Handle handle) const;
  CpuSet affinity_of(Handle card) const;
  Found inspect(Handle card) const;
  std::vector<Found> instances_of(const Found& card) const;
  bool are_linked(const Found& one, const Found& other) const;
  void measure_distances(std::vector<Found>& all) const;

  void take_events();
  int list_processes(const std::string& call, Handle handle,
                     std::vector<protocol::GpuProcess>& processes) const;
  void sample_processes(Found& gpu, std::vector<protocol::GpuProcess>& processes) const;
  protocol::GpuReading read(Found& gpu) const;

  DriverLibrary library_{"libnvidia-ml.so.1"};
  bool is_started_ = false;
  void* events_ = nullptr;
  std::vector<Found> found_;
  std::map<Handle, std::string> faults_;  // By card, since the last reading.
};

}  // namespace psched::gpus
