// The front door: works out who is asking for what, from what the kernel says of them, and turns
// that into an entry for the posted list.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "psched/daemon/lifecycle.h"

namespace psched::daemon {

class Admission {
 public:
  Admission(Core& core, Lifecycle& lifecycle) : core_(core), lifecycle_(lifecycle) {}

  void handle(const ClientPtr& client, const protocol::Post& post);
  void handle(const ClientPtr& client, const protocol::DryRun& request);
  void handle(const ClientPtr& client, const protocol::QueryJob& query);

  // After the scheduler has decided: tells the newly posted where they stand.
  void answer_posts();

 private:
  using Ancestry = std::vector<kernel::ProcessStat>;
  // The tasks of a Slurm step that have come so far, by PE.
  using Gathering = std::map<unsigned, std::pair<ClientPtr, kernel::ProcessId>>;

  Entry draft(const Client& client, const Ancestry& ancestry, const protocol::Post& post);
  void check_may_post(const Client& client, const Ancestry& ancestry) const;
  void gather(const ClientPtr& client, Entry entry, const protocol::StepTask& task,
              kernel::ProcessId process);
  void post_for(const std::vector<ClientPtr>& clients, Entry entry);
  const gang::Reservation* reservation_of(UserId uid, const Ancestry& ancestry,
                                          const std::string& job) const;

  Core& core_;
  Lifecycle& lifecycle_;
  std::map<std::pair<UserId, std::string>, Gathering> steps_;
  std::vector<Apid> unanswered_;
};

}  // namespace psched::daemon
