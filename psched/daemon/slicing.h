// The control thread's side of the slicer: it sends the timetable, and follows what came of it.
#pragma once

#include "psched/daemon/lifecycle.h"
#include "psched/daemon/pager.h"
#include "psched/daemon/slicer.h"

namespace psched::daemon {

class Slicing {
 public:
  Slicing(Core& core, Lifecycle& lifecycle);

  // After the scheduler has decided. Returns the order to wait for in order to see it take effect.
  std::uint64_t send_orders(bool awaited);
  bool done(std::uint64_t order) const { return order <= orders_done_; }
  // Takes in the switches since the last call.
  void catch_up();

  bool stuck(Duration patience) const;
  // Leaves every gang as it is, for the guardian to thaw.
  void stop() { slicer_.stop(); }

 private:
  gang::Timetable timetable_of_ready_gangs() const;
  void watch_for_sleep();
  void direct_pager();

  Core& core_;
  Lifecycle& lifecycle_;
  gang::Timetable sent_;
  std::set<Apid> contended_;
  std::uint64_t orders_sent_ = 0;
  std::uint64_t orders_done_ = 0;
  Time missed_deadline_logged_;
  Timer deaf_;
  std::optional<Pager> pager_;
  Slicer slicer_;
};

}  // namespace psched::daemon
