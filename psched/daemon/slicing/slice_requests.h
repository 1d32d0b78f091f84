// Who gets a slice out of turn. Each is time that other gangs lose, so those that a user can cause
// are rationed, and a gang that is displaced (see Scheduler::displaced) gets next to none.
#pragma once

#include <map>
#include <vector>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/runtime/changes.h"
#include "psched/daemon/runtime/setup.h"

namespace psched::daemon {

class SliceRequests {
 public:
  // For the slicer's next order.
  struct Batch {
    std::vector<GangPtr> maybe_running;
    std::vector<Apid> wanting_slice_now;
  };

  SliceRequests(const Setup& setup, Loop& loop, const gang::Scheduler& scheduler, AppTable& apps,
                Changes& changes);

  // Has the slicer stop it, unless it is its turn.
  void may_be_running(const Application& app);

  // For the daemon's own reasons: it is new, or has woken. Not if it is suspended or displaced.
  void request(const Application& app);
  // The same, from its owner's ration.
  void request_rationed(const Application& app);
  // So that it can handle a signal, if its sender may have that.
  void request_for_signal(const Application& app, bool fatal, UserId sender, bool is_administrator);
  // Whatever keeps it from running.
  void force(const Application& app);

  // Those of gangs that are being moved are kept until the move is over.
  Batch take();

 private:
  bool take_from_ration(UserId uid);

  UserId daemon_owner_;
  Loop& loop_;
  const gang::Scheduler& scheduler_;
  AppTable& apps_;
  Changes& changes_;
  Batch batch_;
  // When each user's ration will be whole again.
  std::map<UserId, Time> ration_whole_;
  std::map<Apid, unsigned> taken_while_displaced_;
};

}  // namespace psched::daemon
