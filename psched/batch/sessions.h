// Unix sessions as the kernel shows them, and the resource limits of the commands in one.
#pragma once

#include <optional>
#include <vector>

#include "kernel_iface/process.h"
#include "limits/limits.h"
#include "pbsif/job_table.h"

namespace psched::batch {

// The session that this process is in.
pbsif::Session session_of(const kernel::ProcessStat& member);

std::vector<kernel::ProcessStat> all_processes();

// Whether any of these processes is in the session.
bool lives(const pbsif::Session& session, const std::vector<kernel::ProcessStat>& processes);

// Lowers only soft limits, so that an application started from here can get its own domain's.
// False, with the cause in errno, if the kernel refuses.
bool lower_soft_limits(pid_t pid, const limits::Limits& limits);

// None if there is no limit, or the kernel has no such resource.
std::optional<std::uint64_t> soft_limit(pid_t pid, limits::Resource resource);

}  // namespace psched::batch
