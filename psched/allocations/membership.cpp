#include "psched/allocations/membership.h"

#include <algorithm>
#include <map>

#include "config/error.h"
#include "config/text.h"
#include "psched/allocations/sessions.h"

namespace psched::allocations {

Membership find_by_session(const pbsif::AllocationTable& table,
                           const std::vector<kernel::ProcessStat>& ancestry) {
  // One pass over each, since both may be long.
  std::map<int, std::size_t> nearest_in;
  for (std::size_t at = 0; at < ancestry.size(); ++at) {
    nearest_in.try_emplace(ancestry[at].session, at);
  }
  std::map<std::size_t, Membership> candidates;
  for (const auto& row : table) {
    for (const pbsif::Session& session : row.second.sessions) {
      if (const auto found = nearest_in.find(session.id); found != nearest_in.end()) {
        candidates[found->second] = {&row, &session};
      }
    }
  }
  for (const auto& [at, candidate] : candidates) {
    if (candidate.session->continues_as(session_of(ancestry[at]))) return candidate;
  }
  return {};
}

Membership find_by_mark(const pbsif::AllocationTable& table, pid_t pid, UserId uid) {
  if (table.empty()) return {};
  const kernel::Mark mark = kernel::mark_of(pid);
  if (mark.number == 0 && !mark.spoilt) return {};
  const pbsif::AllocationTable::value_type* latest = nullptr;
  for (const auto& row : table) {
    const pbsif::Allocation& job = row.second;
    if (mark.spoilt && job.owner == uid && !job.marks.empty()) refuse_spoilt_mark();
    // Two jobs share a mark when a session has gone from one to the other.
    if (std::ranges::count(job.marks, mark.number) > 0 &&
        (latest == nullptr || job.published > latest->second.published)) {
      latest = &row;
    }
  }
  // Anyone can read a mark, and a process that has none can take it on.
  if (latest != nullptr && latest->second.owner != uid && uid != 0) {
    throw Error(
        "this process has the mark of job {}, which is another user's; start aprun from a login "
        "or a job of your own",
        latest->first);
  }
  return {.row = latest};
}

std::optional<std::uint64_t> check_step(const Membership& member, UserId uid,
                                        const protocol::StepTask& claim, unsigned tasks) {
  const auto refusal = [&](std::string_view why) {
    constexpr std::size_t kLongestQuote = 40;
    return Error("this is no task of Slurm step {}: {}; start it with srun, or use aprun",
                 printable(claim.step.substr(0, kLongestQuote)), why);
  };
  if (member.session == nullptr) throw refusal("root has not published its session");
  const auto& [id, job] = *member.row;
  const auto number = pbsif::slurm_job_of(claim.step, id);
  if (!number) throw refusal(fmt::format("its session is job {}'s", id));
  if (job.owner.value_or(uid) != uid) throw refusal("that job is another user's");

  const std::optional<pbsif::Step>& step = member.session->step;
  if (!step) throw refusal("root has published no step for its session");
  if (step->name != claim.step || step->tasks != tasks) {
    throw refusal(fmt::format("its session is step {}'s, whose count of tasks here is {}",
                              step->name, step->tasks));
  }
  return step->spanning ? number : std::nullopt;
}

}  // namespace psched::allocations
