// The thread that freezes and thaws. It runs at real-time priority where it may, owns the rotation,
// and meets the control thread only to swap two small mailboxes.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <thread>
#include <unordered_map>
#include <vector>

#include "gang/rotation/rotation.h"
#include "kernel_iface/realtime.h"
#include "psched/daemon/gang.h"
#include "psched/daemon/loop.h"

namespace psched::daemon {

class Slicer {
 public:
  struct Order {
    std::optional<gang::Timetable> timetable;
    // Those that may be running behind our back: new ones above all.
    std::vector<GangPtr> loose;
    std::vector<Apid> hurried;
    Duration freeze_deadline{};
    // Somebody waits for it to be done.
    bool awaited = false;
  };

  // A gang was thawed or frozen.
  struct Turn {
    Apid apid{};
    bool thawed = false;
    Time when;
  };
  // Some gangs made way for others, who were thawed at `when`.
  struct Handover {
    Time when;
    Duration took{};
  };
  struct Report {
    std::uint64_t orders_done = 0;
    std::vector<Turn> turns;
    std::vector<Handover> handovers;
    std::vector<Apid> missed_deadline;
  };

  // `news` is posted to `loop` when an awaited order is done or a gang gets its first slice, and
  // for the first other switch after each listen().
  Slicer(Loop& loop, Task news);
  ~Slicer() { stop(); }

  // Returns how many orders there have been.
  std::uint64_t send(Order order);
  Report take_report();
  // False, and it does not listen, if there is news already.
  bool listen();
  // Leaves every gang as it is.
  void stop();

  // Whether something has been due for longer than `patience`.
  bool stuck(Time now, Duration patience) const;

 private:
  struct Member {
    GangPtr gang;
    bool has_run = false;
  };

  void run();
  std::optional<Time> next_switch() const;
  void sleep_until(std::optional<Time> when);
  std::vector<Apid> take_in(std::vector<Order> orders);
  void carry_out(const gang::Switch& change);
  void await_freeze(std::vector<Apid> unconfirmed, Time began);
  std::optional<Time> review_core_dumps();
  void hand_in_report(bool urgent);
  Gang& gang_of(Apid apid) { return *members_.at(apid).gang; }

  Loop& loop_;
  Task news_;
  kernel::Descriptor doorbell_;
  std::atomic<bool> stopping_ = false;
  std::atomic<Time> due_{Time::max()};
  std::uint64_t orders_sent_ = 0;

  kernel::InheritingMutex mailboxes_;
  std::vector<Order> inbox_;
  Report outbox_;
  bool listening_ = true;

  // The slicer thread's own.
  gang::Rotation rotation_;
  std::unordered_map<Apid, Member> members_;
  std::map<Apid, Time> core_dump_reviews_;  // When the next is due, for each gang that needs them.
  Duration freeze_deadline_{};
  // The rotation's clock stands still for a switch, or a slow freeze would use up the next slice.
  Duration spent_switching_{};
  Report report_;
  bool first_slice_given_ = false;

  std::thread thread_;
};

}  // namespace psched::daemon
