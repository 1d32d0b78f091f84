// Works out on what terms a request is made: who is asking, from which batch job and reservation,
// and under which limits. All of that comes from the kernel and from root, not from the request.
#pragma once

#include <string>
#include <vector>

#include "psched/daemon/apps/suspensions.h"
#include "psched/daemon/checkpoint/images.h"
#include "psched/daemon/gpus/gpu_inventory.h"
#include "psched/daemon/rpc/authority.h"
#include "psched/daemon/runtime/kernel.h"
#include "psched/daemon/runtime/setup.h"

namespace psched::daemon {

using Ancestry = std::vector<kernel::ProcessStat>;

// Whether a user's name or groups can decide what they may do.
bool names_decide(const Settings& settings);

class Applicants {
 public:
  struct Dependencies {
    const Setup& setup;
    const Settings& settings;
    const Loop& loop;
    const Kernel& kernel;
    const Authority& authority;
    const gang::Scheduler& scheduler;
    const allocations::Allocations& allocations;
    const std::map<ResId, gang::Reservation>& reservations;
    const Suspensions& suspensions;
    const AppTable& apps;
    const Images& images;
    const GpuInventory& gpus;
  };

  explicit Applicants(Dependencies dependencies) : deps_(dependencies) {}

  // Throws if this is another user's personal daemon.
  void check_may_launch(const Peer& peer) const;
  // A new application's record, but for its apid and its processes. Throws if it is not allowed.
  AppRecord draft(const Client& client, const Ancestry& ancestry, const protocol::Post& post) const;
  // Null if it is in none. `job` may be empty.
  const gang::Reservation* reservation_of(UserId uid, const Ancestry& ancestry,
                                          const std::string& job) const;

 private:
  Ancestry outside_applications(Ancestry ancestry) const;
  kernel::Origin origin_of(pid_t pid, std::optional<Apid> outer, bool is_task) const;
  void share_cpus_if_short(gang::Posting& posting) const;
  void keep_near_memory(gang::Posting& posting, const NumaSet& allowed) const;
  std::optional<CpuSet> cpus_of_job(pid_t pid) const;

  Dependencies deps_;
};

}  // namespace psched::daemon
