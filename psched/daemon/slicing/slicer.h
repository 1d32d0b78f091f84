// Whatever freezes and thaws the gangs by a timetable, as the control thread sees it. SlicerThread
// is the real one.
#pragma once

#include <optional>
#include <vector>

#include "gang/api/timetable.h"
#include "psched/daemon/runtime/loop.h"
#include "psched/daemon/slicing/gang.h"

namespace psched::daemon {

class Slicer : public Interface {
 public:
  struct Order {
    gang::TimetableChanges changes;  // To its timetable.
    // Gangs that are new to it, or have processes that it has not stopped.
    std::vector<GangPtr> maybe_running;
    std::vector<Apid> wanting_slice_now;
    Duration freeze_deadline{};
    // Somebody waits for it to be done.
    bool awaited = false;
  };

  // A gang began or ceased to run in full. Filling is not shown.
  struct Turn {
    Apid apid{};
    bool thawed = false;
    Time when;
  };
  // Some gangs made way for others, who were thawed at `when`.
  struct Handover {
    Time when;
    Duration took{};
    // What the machine lost by it, and the gangs that made way.
    Duration cost{};
    std::vector<Apid> outgoing;
  };
  struct Report {
    std::uint64_t orders_done = 0;
    std::vector<Turn> turns;
    std::vector<Handover> handovers;
    std::vector<Apid> missed_deadline;
  };

  // `news` runs on the loop when an awaited order is done or a gang gets its first slice, and for
  // the first other switch after each listen().
  virtual void on_news(Task news) = 0;
  // Returns how many orders there have been.
  virtual std::uint64_t send(Order order) = 0;
  // What has happened since the last call.
  virtual Report take_report() = 0;
  // False, and it does not listen, if there is news already.
  virtual bool listen() = 0;
};

}  // namespace psched::daemon
