// The daemon's side of being watched: it starts the guardian, and shows it and systemd signs of
// life.
#pragma once

#include <optional>
#include <string>

#include "config/settings.h"
#include "kernel_iface/descriptor.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

// Sends systemd a state such as "READY=1", if it listens.
void notify_systemd(std::string_view state);

class Watchdog {
 public:
  // Returns once the guardian is on duty, and so once any earlier one has finished thawing.
  Watchdog(const protocol::RunDirectory& directory, const Settings& settings);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  // Has the guardian take over, as after a crash, and waits until it has thawed everything.
  ~Watchdog();

  // How often beat() has to be called.
  Duration period() const;
  // Also replaces a guardian that has died.
  void beat();

 private:
  void start_guardian();
  bool guardian_speaks() const;

  std::string directory_;
  int patience_seconds_;
  pid_t guardian_ = 0;
  kernel::Descriptor link_;
};

}  // namespace psched::daemon
