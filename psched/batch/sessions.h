// A job's sessions and limits in the kernel's terms.
#pragma once

#include <optional>
#include <vector>

#include "kernel_iface/session.h"
#include "limits/limits.h"
#include "pbsif/job_table.h"

namespace psched::batch {

// The session that this process is in.
pbsif::Session session_of(const kernel::ProcessStat& member);

// Whether any of these processes is in the session.
bool lives(const pbsif::Session& session, const std::vector<kernel::ProcessStat>& processes);

// Every limit of a command domain has one.
std::optional<kernel::Rlimit> rlimit_for(limits::Resource resource);

}  // namespace psched::batch
