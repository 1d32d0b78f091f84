// A command's dealings with the daemon, which it starts if it is a personal one.
#pragma once

#include "psched/client/connection.h"
#include "psched/slurm_commands/batch_job.h"
#include "psched/slurm_commands/job_rows.h"

namespace psched::slurm_commands {

// It has the words that tools look for.
Error unknown_job(const protocol::TaskRef& ref);

class Session {
 public:
  const protocol::RunDirectory& directory() const { return directory_; }
  gang::Snapshot snapshot() const;
  Host host() const;
  std::string parameter(const std::string& path);

  std::vector<protocol::JobStatus> jobs(const protocol::JobFilter& filter);
  // With the tasks that `selection` needs.
  std::vector<protocol::JobStatus> jobs(const Selection& selection, bool with_ended);
  // These throw client::Refusal.
  Apid submit(BatchJob job) const;
  void steer(const protocol::SteerJob& order) { daemon_.ask(order); }
  void amend(const protocol::AmendJob& change) { daemon_.ask(change); }

 private:
  client::Connection connect() const;

  protocol::RunDirectory directory_ = protocol::RunDirectory::find();
  client::Connection daemon_ = connect();
};

}  // namespace psched::slurm_commands
