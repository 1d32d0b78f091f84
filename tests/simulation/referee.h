// Knows what should become of each application and task, and which have had a reason to fail.
// Crashes of the daemon, and disks that are full for a while, are no such reason.
#pragma once

#include <set>

#include "agenda.h"
#include "psched/protocol/job_records.h"

namespace psched::daemon::simulation {

// Of the program of a job's task.
inline int status_of_task(Apid task) { return number(task) % 5 == 0 ? 3 : 0; }

class Referee {
 public:
  // An application, or all the tasks of a job.
  void excuse(Apid id) { excused_.insert(id); }
  void excuse_all() { all_excused_ = true; }
  bool is_excused(Apid id) const { return all_excused_ || excused_.contains(id); }

  void note_requeue(Apid job) { ++requeues_[job]; }
  void note_acknowledged(Apid job) { acknowledged_.insert(job); }
  void note_start(Apid job, Apid task, unsigned retries);

  // At the end, with every job that the daemon knows.
  void check(const std::vector<protocol::JobStatus>& jobs);

 private:
  std::set<Apid> excused_;
  bool all_excused_ = false;
  std::set<Apid> acknowledged_;
  std::map<Apid, unsigned> requeues_;
  std::map<Apid, unsigned> starts_;
};

}  // namespace psched::daemon::simulation
