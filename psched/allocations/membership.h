// Which published job a process is in, going only by what root published and the kernel says.
#pragma once

#include <optional>
#include <vector>

#include "kernel_iface/process.h"
#include "pbsif/job_table.h"
#include "psched/protocol/messages.h"

namespace psched::allocations {

struct Membership {
  const pbsif::AllocationTable::value_type* row = nullptr;  // Null outside any job.
  const pbsif::Session* session = nullptr;  // Null if only its mark ties it to the job.
};

// The nearest of a process and its ancestors that is in a published session decides.
Membership find_by_session(const pbsif::AllocationTable& table,
                           const std::vector<kernel::ProcessStat>& ancestry);

// For a process that has left its job's sessions and lost its parents. Throws Error if its mark is
// spoilt or is another user's.
Membership find_by_mark(const pbsif::AllocationTable& table, pid_t pid, UserId uid);

// Throws Error unless the member is a task of the step that it claims, which has `tasks` on this
// host. Returns the job whose slices it is aligned with, if root said that it spans hosts.
std::optional<std::uint64_t> check_step(const Membership& member, UserId uid,
                                        const protocol::StepTask& claim, unsigned tasks);

}  // namespace psched::allocations
