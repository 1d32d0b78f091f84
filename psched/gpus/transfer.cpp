#include "psched/gpus/transfer.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "config/text.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/process.h"
#include "psched/gpus/driver_library.h"

namespace psched::gpus {
namespace {

using protocol::TransferOutcome;
using protocol::TransferResult;

// As in cuda.h.
enum CudaState : unsigned char { kRunning, kLocked, kCheckpointed, kFailed };

class Cuda {
 public:
  Cuda() {
    // The daemon's own list might hide the GPU.
    unsetenv("CUDA_VISIBLE_DEVICES");
    library_.call("cuInit", 0U);
  }

  std::optional<int> state_of(pid_t pid) const {
    int state = 0;
    if (library_.call("cuCheckpointProcessGetState", pid, &state) != 0) return std::nullopt;
    return state;
  }

  // Returns why it has failed, or nothing.
  std::string take_step(std::string_view step, pid_t pid) const {
    constexpr unsigned kLockTimeoutMs = 10'000;
    std::array<unsigned, 16> arguments{step == "Lock" ? kLockTimeoutMs : 0};
    const std::string name = fmt::format("cuCheckpointProcess{}", step);
    const int status = library_.call(name.c_str(), pid, arguments.data());
    return status == 0 ? "" : fmt::format("{} of process {} gave status {}", name, pid, status);
  }

  TransferResult resume(std::span<const pid_t> pids) const {
    for (const pid_t pid : pids) {
      const std::string failure = state_of(pid) == kCheckpointed ? take_step("Restore", pid) : "";
      if (state_of(pid) == kFailed)
        return {TransferOutcome::ruined,
                fmt::format("the driver has lost the state of process {}", pid)};
      if (!failure.empty() && is_alive(pid)) return {TransferOutcome::undone, failure};
    }
    for (const pid_t pid : pids) {
      const std::optional<int> state = state_of(pid);
      std::string failure = state == kLocked ? take_step("Unlock", pid) : "";
      if (!state) failure = fmt::format("the driver says nothing of process {}", pid);
      if (!failure.empty() && is_alive(pid)) return {TransferOutcome::undone, failure};
    }
    return {};
  }

 private:
  static bool is_alive(pid_t pid) {
    const auto stat = kernel::stat_process(pid);
    return stat && stat->state != 'Z';
  }

  DriverLibrary library_{"libcuda.so.1"};
};

// An attempt on one of these may ruin it, and the driver cannot be asked. Its mappings tell.
std::string_view unsavable_feature(pid_t pid) {
  constexpr Bytes kDriversOwnManagedMemory = 2 * kMiB;
  const std::string maps = kernel::try_read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
  Bytes managed = 0;
  for (const std::string_view line : split(maps, '\n')) {
    const auto has = [&](std::string_view name) { return line.find(name) != std::string::npos; };
    if (has("/nccl-")) return "NCCL";
    if (has("/cuda.shm.")) return "memory that it shares with another process, or MPS";
    if (!line.ends_with("/nvidia-uvm")) continue;
    const std::string_view end = line.substr(line.find('-') + 1);
    managed += kernel::leading_number(end, 16) - kernel::leading_number(line, 16);
  }
  return managed > kDriversOwnManagedMemory ? "managed memory" : "";
}

}  // namespace

TransferResult park(std::span<const pid_t> pids) {
  const Cuda cuda;
  for (const pid_t pid : pids) {
    if (const std::string_view feature = unsavable_feature(pid); !feature.empty())
      return {TransferOutcome::undone, fmt::format("process {} uses {}", pid, feature)};
    if (cuda.state_of(pid) != kRunning) {
      return {TransferOutcome::undone,
              fmt::format("the driver cannot save process {}; that takes its release 570", pid)};
    }
  }
  // All are locked before any is saved, since they may be waiting for each other's work.
  for (const std::string_view step : {"Lock", "Checkpoint"}) {
    for (const pid_t pid : pids) {
      const std::string failure = cuda.take_step(step, pid);
      if (failure.empty()) continue;
      const bool is_back = cuda.resume(pids).outcome == TransferOutcome::done;
      return {is_back ? TransferOutcome::undone : TransferOutcome::ruined, failure};
    }
  }
  return {};
}

TransferResult unpark(std::span<const pid_t> pids) { return Cuda().resume(pids); }

}  // namespace psched::gpus
