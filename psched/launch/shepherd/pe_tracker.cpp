#include "psched/launch/shepherd/pe_tracker.h"

#include <algorithm>

namespace psched::launch {

void PeTracker::add(unsigned pe, pid_t pid) {
  alive_.emplace(pid, members_.size());
  members_.push_back({pe});
}

std::optional<unsigned> PeTracker::rank_of(pid_t pid) const {
  const auto found = alive_.find(pid);
  return found == alive_.end() ? std::nullopt : std::optional(found->second);
}

void PeTracker::note(const MpiEvent& event) {
  Member& member = members_.at(event.rank);
  if (member.mpi == Mpi::aborted) return;
  if (event.kind == MpiEvent::aborted) {
    member.mpi = Mpi::aborted;
    record_failure({Report::aborted, member.pe, event.code},
                   std::max<std::size_t>(alive_.size(), 1) - 1);
    return;
  }
  member.mpi = event.kind == MpiEvent::initialized ? Mpi::initialized : Mpi::finalized;
  if (first_unfinalized_ && member.mpi == Mpi::initialized) must_end_ = true;
}

void PeTracker::note_exit(unsigned rank, int wait_status, Duration cpu_time) {
  std::erase_if(alive_, [&](const auto& each) { return each.second == rank; });
  const Member& member = members_.at(rank);
  if (member.mpi == Mpi::aborted) return;
  const bool is_missed = member.mpi != Mpi::finalized && somebody_waits_in_mpi();
  if (wait_status != 0) {
    const Report failure{Report::failed, member.pe, wait_status, 0, cpu_time};
    if (!patience_.outlives_failure || is_missed || must_end_)
      return record_failure(failure, alive_.size());
    reports_.push_back(failure);
  }
  if (member.mpi != Mpi::finalized && !first_unfinalized_) {
    first_unfinalized_ = member;
    must_end_ |= is_missed;
  }
}

std::vector<pid_t> PeTracker::alive() const {
  std::vector<pid_t> pids;
  pids.reserve(alive_.size());
  for (const auto& [pid, rank] : alive_) pids.push_back(pid);
  return pids;
}

PeTracker::Step PeTracker::advance(Duration ran) {
  if (!must_end_ && !all_gone()) {
    outlasted_ += ran;
    must_end_ = failed_ = outlasted_ >= patience_.after_first;
    return Step::wait;
  }
  ending_for_ += ran;
  if (told_to_end_) return ending_for_ < kTimeToFollow + grace_ ? Step::wait : Step::kill;
  if (ending_for_ < kTimeToFollow) return Step::wait;
  // A program whose PEs all skip MPI_Finalize at about the same time has harmed nobody.
  if (!failed_ && first_unfinalized_ && !all_gone()) {
    record_failure({Report::unfinalized, first_unfinalized_->pe,
                    first_unfinalized_->mpi == Mpi::initialized ? 1 : 0},
                   alive_.size());
  }
  told_to_end_ = true;
  return had_sigterm_ ? Step::wait : Step::terminate;
}

void PeTracker::record_failure(Report why, std::size_t others) {
  if (told_to_end_ && !patience_.counts_all) return;
  why.others = failed_ ? 0 : static_cast<int>(others);
  must_end_ = failed_ = true;
  reports_.push_back(why);
}

bool PeTracker::somebody_waits_in_mpi() const {
  return std::any_of(alive_.begin(), alive_.end(), [&](const auto& each) {
    return members_[each.second].mpi == Mpi::initialized;
  });
}

}  // namespace psched::launch
