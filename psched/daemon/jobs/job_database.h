// Jobs, their tasks and their steps, in SQLite. A task has a row once it has changed. Every call
// may block on the disk, and throw.
//
// It is opened for one transaction at a time, with a rollback journal, so it works on NFS and can
// be read on a full disk.
#pragma once

#include <deque>
#include <functional>

#include "psched/daemon/jobs/job_store.h"
#include "psched/database/sqlite.h"

namespace psched::daemon {

// Throws unless a daemon could have written it.
JobRecord read_job_record(Apid id, std::string_view text);

class JobDatabase {
 public:
  // Written whole or not at all, and in this order.
  struct Batch {
    std::vector<JobRecord> created;
    std::deque<std::pair<Apid, JobChange>> changes;
    std::vector<Apid> erased;

    bool empty() const { return created.empty() && changes.empty() && erased.empty(); }
  };

  explicit JobDatabase(const std::string& path);

  // By id. One that cannot be read goes to `damaged`, with the cause.
  std::vector<Job> load(const std::function<void(Apid, const char*)>& damaged) const;
  void read(const TaskSet& wanted, JobStore::Tasks& found) const;
  void write(const Batch& batch);

 private:
  int version() const;
  void add_changes(Job& job) const;

  db::Sqlite sqlite_;
};

}  // namespace psched::daemon
