// What psched_gpus tells the daemon. A driver's calls can hang past SIGKILL, so only that program
// makes them.
//
//   psched_gpus watch                  writes a GpuSurvey each second, a line of JSON each
//   psched_gpus park|unpark APID PID…  writes one TransferResult; descriptor 3 is a file to lock
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gang/api/gpus.h"
#include "kernel_iface/device_filter.h"
#include "psched/protocol/records.h"

namespace psched::protocol {

inline constexpr const char* kGpuProgram = "psched_gpus";
inline constexpr Duration kSurveyPeriod = std::chrono::seconds(1);
inline constexpr int kTransferLock = 3;

// Every GPU node that each maker's driver can have.
inline constexpr kernel::DeviceRange kNvidiaNodes{195, 0, 247};
inline constexpr kernel::DeviceRange kRenderNodes{226, 128, 255};

struct GpuDevice {
  gang::Gpu gpu;
  GpuVendor vendor = GpuVendor::nvidia;
  // Its number to a program that can open every GPU. A MIG instance has none.
  std::optional<unsigned> ordinal;
  std::vector<kernel::DeviceRange> nodes;  // Those that it takes to use it; empty if unknown.

  bool operator==(const GpuDevice&) const = default;
  PSCHED_FIELDS(gpu, vendor, ordinal, nodes)
};

// One that computes. What is missing here and below, the driver does not say.
struct GpuProcess {
  int pid = 0;
  std::optional<Bytes> memory;
  std::optional<unsigned> percent_busy;
  std::optional<UserId> uid;  // None if /proc does not have it.
  std::string name;

  bool operator==(const GpuProcess&) const = default;
  PSCHED_FIELDS(pid, memory, percent_busy, uid, name)
};

struct GpuReading {
  gang::GpuId uuid;
  std::string fault;  // Why it should take no work.
  std::optional<Bytes> memory_used;
  std::optional<unsigned> percent_busy;
  std::optional<std::vector<GpuProcess>> processes;

  bool operator==(const GpuReading&) const = default;
  PSCHED_FIELDS(uuid, fault, memory_used, percent_busy, processes)
};

struct GpuSurvey {
  std::optional<std::vector<GpuDevice>> devices;  // In the first, and whenever they change.
  std::vector<GpuReading> readings;
  std::string problem;  // Why a driver that is installed does not work.

  PSCHED_FIELDS(devices, readings, problem)
};

// `undone`: the state of its GPU is where it was. `ruined`: that is lost.
PSCHED_ENUM(TransferOutcome, done, undone, ruined);

struct TransferResult {
  TransferOutcome outcome = TransferOutcome::done;
  std::string why;
  PSCHED_FIELDS(outcome, why)
};

}  // namespace psched::protocol
