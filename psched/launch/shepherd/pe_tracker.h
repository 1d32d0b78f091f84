// The shepherd's decisions: which PEs' ends count, and when the rest are told or made to end. It
// makes no system call.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "psched/launch/mpi/mpi_event.h"
#include "psched/launch/options/command_line.h"
#include "psched/launch/shepherd/report.h"

namespace psched::launch {

class PeTracker {
 public:
  // After a failure, or the last PE's end: how long the other processes get to end by themselves,
  // so that their own statuses and output are not lost.
  static constexpr Duration kTimeToFollow = std::chrono::milliseconds(250);

  enum class Step : unsigned char { wait, terminate, kill };

  // `grace` is what every process gets between SIGTERM and SIGKILL.
  explicit PeTracker(Duration grace, Patience patience = {}) : grace_(grace), patience_(patience) {}

  // MPI's events know a process by its place in the order of these calls.
  void add(unsigned pe, pid_t pid);
  std::optional<unsigned> rank_of(pid_t pid) const;

  void note(const MpiEvent& event);
  void note_exit(unsigned rank, int wait_status, Duration cpu_time);
  // Somebody else has sent them one, and they are not to get two.
  void note_sigterm() { had_sigterm_ = true; }

  std::vector<pid_t> alive() const;
  bool all_gone() const { return alive_.empty(); }
  bool is_ending() const {
    return must_end_ || all_gone() || (patience_.after_first && alive_.size() < members_.size());
  }
  // While it is ending: the application has been able to run for this much longer.
  Step advance(Duration ran);

  // What aprun has not been sent yet.
  std::vector<Report> take_reports() { return std::exchange(reports_, {}); }

 private:
  enum class Mpi : unsigned char { unused, initialized, finalized, aborted };
  struct Member {
    unsigned pe = 0;
    Mpi mpi = Mpi::unused;
  };

  void record_failure(Report why, std::size_t others);
  bool somebody_waits_in_mpi() const;

  Duration grace_;
  Patience patience_;
  std::vector<Member> members_;              // By rank.
  std::map<pid_t, unsigned> alive_;          // Their ranks.
  std::optional<Member> first_unfinalized_;  // The first to leave the rest without MPI_Finalize.
  bool must_end_ = false;
  bool failed_ = false;
  bool had_sigterm_ = false;
  bool told_to_end_ = false;
  Duration outlasted_{};  // The first that ended.
  Duration ending_for_{};
  std::vector<Report> reports_;
};

}  // namespace psched::launch
