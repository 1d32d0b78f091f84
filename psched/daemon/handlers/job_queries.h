// Lists detached jobs, and tells those who wait for one when it has ended.
#pragma once

#include <list>
#include <map>

#include "psched/daemon/jobs/task_runs.h"
#include "psched/daemon/rpc/authority.h"

namespace psched::daemon {

class JobQueries {
 public:
  struct Dependencies {
    const Authority& authority;
    Changes& changes;
    JobTable& jobs;
    JobStore& store;
    const TaskRuns& runs;
    const Slots& slots;
  };

  explicit JobQueries(Dependencies dependencies);

  void handle(const ClientPtr& client, const protocol::QueryQueue& query) const;
  void handle(const ClientPtr& client, const protocol::AwaitJob& request);

 private:
  struct Waiter {
    ClientPtr client;
    TaskSet tasks;
  };

  bool may_see_all(const Client& client, UserId owner) const;
  protocol::JobStatus show(const Client& client, const Job& job) const;
  std::optional<Positions> named_tasks(const Job& job, const protocol::JobFilter& filter) const;
  // Returns the position at which the page is full, if it is.
  std::optional<unsigned> add_tasks(const Job& job, const protocol::JobFilter& filter,
                                    unsigned from, std::size_t& room, protocol::JobStatus& shown,
                                    Positions& digests) const;
  void send(const ClientPtr& client, protocol::Queue page, const JobStore::Tasks& stored) const;
  bool answer_if_ended(const Job& job, const Waiter& waiter) const;

  Dependencies deps_;
  std::multimap<Apid, Waiter> waiters_;  // By job.
};

}  // namespace psched::daemon
