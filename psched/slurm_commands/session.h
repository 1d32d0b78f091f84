// A command's dealings with the daemon, which it starts if it is a personal one.
#pragma once

#include "psched/client/connection.h"
#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/job_rows.h"

namespace psched::slurm_commands {

// How long a listing that names no job goes on showing one that has ended.
inline constexpr Duration kShownAfterEnd = std::chrono::minutes(5);

// It has the words that tools look for.
Error unknown_job(const protocol::TaskRef& ref);

class Session {
 public:
  const protocol::RunDirectory& directory() const { return directory_; }
  gang::Snapshot snapshot() const;
  Host host() const;

  std::vector<protocol::JobStatus> jobs(const protocol::JobFilter& filter);
  // With the tasks that `selection` needs.
  std::vector<protocol::JobStatus> jobs(const Selection& selection, bool with_ended);
  bool knows(Apid id) { return !jobs({.ids = {id}, .ended = true}).empty(); }
  // Throws client::Refusal.
  void steer(const protocol::TaskRef& tasks, protocol::JobOrder order, int signal = 0);

 private:
  protocol::RunDirectory directory_ = protocol::RunDirectory::find();
  client::Connection daemon_ = client::Connection::open_or_start(directory_);
};

}  // namespace psched::slurm_commands
