// What psched_job does. Changes to the table work while the daemon is down.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "kernel_iface/process.h"
#include "pbsif/job_table.h"
#include "psched/client/connection.h"
#include "psched/protocol/run_directory.h"

namespace psched::allocation_commands {

struct Publication {
  int session = 0;
  pbsif::Resources resources;
  bool interactive = false;
  bool batch_domain_limits = false;
  std::string user;  // Empty: the owner of the session's oldest process.
  unsigned ncpus = 0;
  pbsif::Step step;  // Without a name, it is none.
};

class JobVerbs {
 public:
  using Warn = std::function<void(std::string_view)>;

  JobVerbs(protocol::RunDirectory directory, Warn warn)
      : directory_(std::move(directory)), warn_(std::move(warn)) {}

  void publish(const std::string& id, const Publication& publication) const;
  // Harmless if the job is not published.
  void withdraw(const std::string& id) const;
  // If the daemon cannot be told, the table keeps it as pending.
  void suspend(const std::string& id, bool on) const;

  // Of all its applications.
  void checkpoint(const std::string& id, bool stop, const std::string& mark) const;
  // With `await` it waits, and returns the worst status of those that no aprun awaits.
  int restart(const std::string& id, bool await) const;

  std::string query(const std::string& id, bool json) const;
  std::string list(bool json) const;

 private:
  void update(const std::function<void(pbsif::AllocationTable&)>& change) const;
  void if_daemon_is_up(const std::function<void(client::Connection&)>& tell) const;
  std::uint64_t mark(const std::string& id, const pbsif::Session& session,
                     const std::vector<kernel::ProcessStat>& members) const;
  pbsif::AllocationTable table() const;

  protocol::RunDirectory directory_;
  Warn warn_;
};

}  // namespace psched::allocation_commands
