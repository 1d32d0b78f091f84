// A launched application as the slicer, the monitor and the control thread share it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "gang/api/timetable.h"
#include "kernel_iface/apteam.h"
#include "kernel_iface/realtime.h"

namespace psched::daemon {

class Gang {
 public:
  struct Clocks {
    gang::Mode mode = gang::Mode::frozen;
    unsigned freezes = 0;
    Duration thawed{};     // Running or filling.
    Duration in_slices{};  // What it is charged for.
  };

  Gang(Apid apid, std::shared_ptr<kernel::Apteam> team, Duration in_slices)
      : apid_(apid), team_(std::move(team)), clocks_{.in_slices = in_slices} {}

  Apid apid() const { return apid_; }
  const kernel::Apteam& team() const { return *team_; }
  const std::shared_ptr<kernel::Apteam>& shared_team() const { return team_; }

  gang::Mode mode() const;
  bool running() const { return mode() == gang::Mode::running; }
  Clocks clocks(Time now) const;
  Duration in_slices(Time now) const { return clocks(now).in_slices; }

  // For the slicer.
  void set_mode(gang::Mode mode, Time now);
  // For the monitor. One that shares its CPUs is charged this part of the time that it is thawed.
  // With none it is charged for its turns, and fills for nothing.
  void set_pace(std::optional<double> pace, Time now);
  // For the growth alarm: freezes it behind the slicer's back. The slicer releases it when it is
  // told that the gang may be running, and has by then heard what was decided.
  void brake();
  bool is_braked() const { return braked_; }
  void release_brake();

 private:
  Clocks clocks_at(Time now) const;
  void bring_up_to(Time now);

  Apid apid_;
  std::shared_ptr<kernel::Apteam> team_;
  mutable kernel::InheritingMutex mutex_;
  Clocks clocks_;
  Time read_at_;
  std::optional<double> pace_;
  std::atomic<bool> braked_ = false;
};

using GangPtr = std::shared_ptr<Gang>;

}  // namespace psched::daemon
