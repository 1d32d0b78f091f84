// SlicerThread's exchange of orders and reports, on a simulated thread.
#pragma once

#include "daemon_process.h"
#include "gang/rotation/rotation.h"
#include "psched/daemon/slicing/slicer.h"

namespace psched::daemon::simulation {

class LaggingSlicer final : public Slicer {
 public:
  LaggingSlicer(Agenda& agenda, DaemonProcess& daemon, Thread& thread)
      : agenda_(agenda), daemon_(daemon), thread_(thread) {}

  void on_news(Task news) override { news_ = std::move(news); }
  std::uint64_t send(Order order) override;
  Report take_report() override;
  bool listen() override { return listening_ = outbox_.turns.empty(); }

 private:
  struct Member {
    GangPtr gang;
    bool has_run = false;
  };

  void wake();
  void make_round();
  std::vector<Apid> take_in(const std::vector<Order>& orders);
  void set_mode(Apid apid, gang::Mode mode);
  void hand_in_report();

  Agenda& agenda_;
  DaemonProcess& daemon_;
  Thread& thread_;
  Task news_;
  std::vector<Order> inbox_;
  std::uint64_t orders_sent_ = 0;
  Report outbox_;
  bool listening_ = true;

  // The slicer thread's own.
  gang::Rotation rotation_;
  std::map<Apid, Member> members_;
  Report report_;
  bool awake_ = false;
  bool urgent_ = false;
  std::shared_ptr<int> sleep_;  // Its timer runs only while this lasts.
};

}  // namespace psched::daemon::simulation
