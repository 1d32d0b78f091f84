// The control thread's side of the slicer: it sends the timetable's changes, and follows what came
// of them.
#pragma once

#include <set>

#include "psched/daemon/apps/floater.h"
#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/monitor/monitor.h"
#include "psched/daemon/outside/outside_work.h"
#include "psched/daemon/slicing/pager.h"
#include "psched/daemon/slicing/slice_log.h"
#include "psched/daemon/slicing/slicer.h"
#include "psched/daemon/slicing/switch_costs.h"

namespace psched::daemon {

class SlicerLink {
 public:
  struct Dependencies {
    const Settings& settings;
    Loop& loop;
    Slicer& slicer;
    Monitor& monitor;
    Pager* pager;  // Null without swap or cgroup v2's memory controller.
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    SliceRequests& requests;
    SliceLog& log;
    Lifecycle& lifecycle;
    Floater& floater;
    const OutsideWork& outside;
  };

  explicit SlicerLink(Dependencies dependencies);

  // After the scheduler has decided. Returns the order to wait for in order to see it take effect.
  std::uint64_t send_orders(bool awaited);
  bool done(std::uint64_t order) const { return order <= orders_done_; }
  // Takes in the switches since the last call.
  void catch_up();

 private:
  gang::TimetableChanges take_changes();
  std::vector<gang::Timetable::Lane> lanes_of_ready_gangs() const;
  void start_thawed(const gang::TimetableChanges& changes);
  void start_if_ready(Apid apid);
  void follow_outside(Slicer::Order& order);
  void direct_monitor(const gang::TimetableChanges& changes);
  void report_costs(const Slicer::Handover& handover);
  void direct_pager() const;

  Dependencies deps_;
  gang::Timetable sent_;  // Without the gang of outside processes, which these two describe.
  GangPtr outside_gang_;
  std::optional<gang::OutsideTurn> outside_turn_;
  std::set<Apid> unsent_;
  std::set<Apid> unstarted_;
  Contention common_contention_;  // What holds for every gang.
  Bytes growth_step_ = 0;
  SwitchCosts costs_;
  std::uint64_t orders_sent_ = 0;
  std::uint64_t orders_done_ = 0;
  Time missed_deadline_logged_;
  Timer next_listen_;
};

}  // namespace psched::daemon
