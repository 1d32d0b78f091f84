#include "psched/allocations/sessions.h"

#include <algorithm>
#include <system_error>

#include "config/error.h"

namespace psched::allocations {
namespace {

// No pid takes more.
constexpr unsigned kPidBits = 22;

std::string why_unmarked(pid_t pid, int error) {
  return fmt::format(
      "cannot mark process {} as the job's, so an aprun that leaves its session will leave the "
      "job: {}",
      pid,
      error == ERANGE ? "its hard limits on file locks and real-time CPU must be unlimited"
                      : std::generic_category().message(error));
}

}  // namespace

pbsif::Session session_of(const kernel::ProcessStat& member) {
  const auto leader = kernel::stat_process(member.session);
  return {.id = member.session,
          .leader_started = leader ? leader->id.started : 0,
          .serial = kernel::autogroup_of(member.id.pid)};
}

bool lives(const pbsif::Session& session, const std::vector<kernel::ProcessStat>& processes) {
  const auto member = std::ranges::find(processes, session.id, &kernel::ProcessStat::session);
  return member != processes.end() && session.continues_as(session_of(*member));
}

std::vector<kernel::ProcessStat> members_of(int session) {
  std::vector<kernel::ProcessStat> members = kernel::all_processes();
  std::erase_if(members, [&](const auto& process) { return process.session != session; });
  std::ranges::stable_sort(members, {}, [](const auto& process) { return process.id.started; });
  return members;
}

std::uint64_t mark_for(const pbsif::Session& session) {
  const std::uint64_t age = session.leader_started != 0 ? session.leader_started : session.serial;
  return (age << kPidBits | static_cast<unsigned>(session.id)) & kernel::Mark::kLargest;
}

int session_named_by(std::uint64_t mark) { return static_cast<int>(mark % (1U << kPidBits)); }

Marking mark_session(std::vector<kernel::ProcessStat> members, std::uint64_t mark) {
  constexpr int kMostPasses = 8;
  const int session = members.at(0).session;
  Marking marking;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    bool changed = false;
    for (const kernel::ProcessStat& member : members) {
      const pid_t pid = member.id.pid;
      const std::uint64_t earlier = kernel::mark_of(pid).number;
      if (earlier == mark) {
        marking.carried = mark;
      } else if (kernel::set_mark(pid, mark)) {
        marking.carried = mark;
        changed = true;
      } else if (const int error = errno; error != ESRCH) {
        if (earlier == 0) marking.problem = why_unmarked(pid, error);
        if (marking.carried == 0) marking.carried = earlier;
      }
    }
    if (!changed) break;
    members = members_of(session);
  }
  return marking;
}

void refuse_spoilt_mark() {
  throw Error(
      "cannot tell which of your batch jobs this is in: it has left the job's session, and the "
      "hard limits that mark a job's processes (ulimit -x and -R) have been lowered; leave those "
      "alone, or start aprun from the job's own session");
}

std::optional<kernel::Rlimit> rlimit_for(limits::Resource resource) {
  switch (resource) {
    case limits::Resource::pmppt:
      return kernel::Rlimit::cpu_time;
    case limits::Resource::mppfile:
      return kernel::Rlimit::file_size;
    case limits::Resource::pmppvmem:
      return kernel::Rlimit::address_space;
    case limits::Resource::core:
      return kernel::Rlimit::core_size;
    default:
      return std::nullopt;
  }
}

}  // namespace psched::allocations
