// A job's sessions and limits in the kernel's terms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernel_iface/session.h"
#include "limits/limits.h"
#include "pbsif/job_table.h"

namespace psched::allocations {

// The session that this process is in.
pbsif::Session session_of(const kernel::ProcessStat& member);

// Whether any of these processes is in the session.
bool lives(const pbsif::Session& session, const std::vector<kernel::ProcessStat>& processes);

// The oldest comes first. Empty if there is no such session.
std::vector<kernel::ProcessStat> members_of(int session);

// A mark of the session's own, which names it and which no other session will have.
std::uint64_t mark_for(const pbsif::Session& session);
int session_named_by(std::uint64_t mark);

struct Marking {
  std::uint64_t carried = 0;  // An earlier mark, if that could not be replaced; zero for none.
  std::string problem;        // Why some process could not be marked.
};

// Marks the session's `members`, and any that they fork meanwhile.
Marking mark_session(std::vector<kernel::ProcessStat> members, std::uint64_t mark);

// For a process whose mark is spoilt, and whose user has a job that it could have come from.
[[noreturn]] void refuse_spoilt_mark();

// Every limit of a command domain has one.
std::optional<kernel::Rlimit> rlimit_for(limits::Resource resource);

}  // namespace psched::allocations
