#include "psched/launch/roster.h"

#include <algorithm>

namespace psched::launch {

void Roster::add(unsigned pe, pid_t pid) {
  alive_.emplace(pid, members_.size());
  members_.push_back({pe});
}

std::optional<unsigned> Roster::rank_of(pid_t pid) const {
  const auto found = alive_.find(pid);
  return found == alive_.end() ? std::nullopt : std::optional(found->second);
}

void Roster::note(const MpiEvent& event) {
  Member& member = members_.at(event.rank);
  if (member.mpi == Mpi::aborted) return;
  if (event.kind == MpiEvent::aborted) {
    member.mpi = Mpi::aborted;
    doom({Report::aborted, member.pe, event.code}, std::max<std::size_t>(alive_.size(), 1) - 1);
    return;
  }
  member.mpi = event.kind == MpiEvent::initialized ? Mpi::initialized : Mpi::finalized;
  if (deserter_ && member.mpi == Mpi::initialized) doomed_ = true;
}

void Roster::note_exit(unsigned rank, int wait_status, Duration cpu_time) {
  std::erase_if(alive_, [&](const auto& each) { return each.second == rank; });
  const Member& member = members_.at(rank);
  if (member.mpi == Mpi::aborted) return;
  if (wait_status != 0) {
    doom({Report::failed, member.pe, wait_status, 0, cpu_time}, alive_.size());
  } else if (member.mpi != Mpi::finalized && !deserter_) {
    deserter_ = member;
    if (somebody_waits_in_mpi()) doomed_ = true;
  }
}

std::vector<pid_t> Roster::alive() const {
  std::vector<pid_t> pids;
  pids.reserve(alive_.size());
  for (const auto& [pid, rank] : alive_) pids.push_back(pid);
  return pids;
}

Roster::Step Roster::advance(Duration ran) {
  ending_for_ += ran;
  if (told_to_end_) return ending_for_ < kGrace + kGraceAfterSignal ? Step::wait : Step::kill;
  if (ending_for_ < kGrace) return Step::wait;
  // What is left then was never a PE, and nobody waits for it.
  if (all_gone()) return Step::kill;
  // A program whose PEs all skip MPI_Finalize at about the same time has harmed nobody.
  if (!failed_ && deserter_) {
    doom({Report::deserted, deserter_->pe, deserter_->mpi == Mpi::initialized ? 1 : 0},
         alive_.size());
  }
  told_to_end_ = true;
  return had_sigterm_ ? Step::wait : Step::terminate;
}

void Roster::doom(Report why, std::size_t others) {
  if (told_to_end_) return;
  why.others = failed_ ? 0 : static_cast<int>(others);
  doomed_ = failed_ = true;
  reports_.push_back(why);
}

bool Roster::somebody_waits_in_mpi() const {
  return std::any_of(alive_.begin(), alive_.end(), [&](const auto& each) {
    return members_[each.second].mpi == Mpi::initialized;
  });
}

}  // namespace psched::launch
