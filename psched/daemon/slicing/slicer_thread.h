// The thread that freezes and thaws. It runs at real-time priority where it may, owns the rotation,
// and meets the control thread only to swap orders and reports.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <thread>
#include <unordered_map>
#include <vector>

#include "gang/rotation/rotation.h"
#include "kernel_iface/realtime.h"
#include "psched/daemon/slicing/slicer.h"
#include "psched/daemon/slicing/throttle.h"

namespace psched::daemon {

class SlicerThread final : public Slicer {
 public:
  explicit SlicerThread(Loop& loop);
  // Leaves every gang as it is, for the guardian to thaw.
  ~SlicerThread() override;

  void on_news(Task news) override { news_ = std::move(news); }
  std::uint64_t send(Order order) override;
  Report take_report() override;
  bool listen() override;

  // Whether something has been due for longer than `limit`.
  bool stuck(Time now, Duration limit) const;

 private:
  struct Member {
    Member(GangPtr gang, WeightTree& weights) : throttle(std::move(gang), weights) {}

    Throttle throttle;
    bool has_run = false;
  };

  void run();
  std::optional<Time> next_switch() const;
  void sleep_until(std::optional<Time> when);
  std::vector<Apid> take_in(const std::vector<Order>& orders);
  void complete(gang::Switch& change, const std::vector<Apid>& maybe_running);
  void carry_out(const gang::Switch& change);
  void weigh(const std::vector<Apid>& gangs, gang::Mode mode);
  Duration unseen_cost(const gang::Switch& change);
  void await_freeze(std::vector<Apid> unconfirmed, Time began);
  std::optional<Time> review_core_dumps();
  void hand_in_report(bool urgent);
  Throttle& throttle_of(Apid apid) { return members_.at(apid).throttle; }
  Gang& gang_of(Apid apid) { return throttle_of(apid).gang(); }

  Loop& loop_;
  Task news_;  // The control thread's own.
  kernel::Descriptor wakeup_;
  std::atomic<bool> stopping_ = false;
  std::atomic<Time> due_{Time::max()};
  std::uint64_t orders_sent_ = 0;

  kernel::InheritingMutex mutex_;
  std::vector<Order> inbox_;
  Report outbox_;
  bool listening_ = true;

  // The slicer thread's own.
  gang::Rotation rotation_;
  WeightTree weights_;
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
