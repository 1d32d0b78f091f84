// The drivers' files in /sys and /proc. $PSCHED_GPU_ROOT leads to a made-up set, for tests.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "config/spelling.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"

namespace psched::gpus {

inline std::string system_path(const std::string& path) {
  const char* root = std::getenv("PSCHED_GPU_ROOT");
  return root == nullptr ? path : root + path;
}

// Empty if it cannot be read.
inline std::string system_text(const std::string& path) {
  return kernel::try_read_file(system_path(path)).value_or("");
}

inline std::optional<std::uint64_t> system_number(const std::string& path) {
  const std::string text = system_text(path);
  return text.empty() ? std::nullopt : std::optional(kernel::leading_number(text));
}

inline std::string pci_file(std::string_view bus, std::string_view name) {
  return fmt::format("/sys/bus/pci/devices/{}/{}", bus, name);
}

inline CpuSet cpus_near(std::string_view bus) {
  return parse_ids<CpuSet>(system_text(pci_file(bus, "local_cpulist")));
}

}  // namespace psched::gpus
