// The control files by which a cgroup limits its members.
#pragma once

#include <array>
#include <string_view>

namespace psched::kernel {

struct LimitFile {
  std::string_view controller;  // That of its v1 hierarchy; empty for v2.
  std::string_view name;
  std::string_view no_limit;
  bool per_device = false;  // It has a line for each device, which begins with its number.
};

inline constexpr std::string_view kLegacyQuota = "cpu.cfs_quota_us";
inline constexpr std::string_view kLegacyDevices = "devices.list";
inline constexpr std::string_view kLegacyMemory = "memory.limit_in_bytes";

inline constexpr std::array kLimitFiles{
    LimitFile{"", "memory.max", "max"},
    LimitFile{"", "memory.high", "max"},
    LimitFile{"", "memory.swap.max", "max"},
    LimitFile{"", "pids.max", "max"},
    LimitFile{"", "cpu.max", "max"},
    LimitFile{"", "io.max", "rbps=max wbps=max riops=max wiops=max", true},
    LimitFile{"pids", "pids.max", "max"},
    LimitFile{"cpu", kLegacyQuota, "-1"},
    LimitFile{"blkio", "blkio.throttle.read_bps_device", "0", true},
    LimitFile{"blkio", "blkio.throttle.write_bps_device", "0", true},
    LimitFile{"blkio", "blkio.throttle.read_iops_device", "0", true},
    LimitFile{"blkio", "blkio.throttle.write_iops_device", "0", true},
    LimitFile{"devices", kLegacyDevices, "a *:* rwm"},
    // The largest signed number, rounded down to a page of any size.
    LimitFile{"memory", kLegacyMemory, "9223372036854"},
};

}  // namespace psched::kernel
