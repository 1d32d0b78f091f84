// The daemon's side of being watched: it starts the guardian, and shows it and systemd signs of
// life.
#pragma once

#include <optional>
#include <string>

#include "config/settings.h"
#include "kernel_iface/descriptor.h"
#include "psched/daemon/runtime/interface.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

// Sends systemd a state such as "READY=1", if it listens.
void notify_systemd(std::string_view state);

// Whoever would notice that the daemon has died or hung.
class Supervisor : public Interface {
 public:
  // How often beat() has to be called.
  virtual Duration period() const = 0;
  virtual void beat() = 0;
  // Polls readable once the guardian has died.
  virtual int guardian_link() const = 0;
  // Throws if it cannot start another.
  virtual void replace_guardian() = 0;
};

class Watchdog final : public Supervisor {
 public:
  // Returns once the guardian is watching, and so once any earlier one has finished thawing.
  Watchdog(const protocol::RunDirectory& directory, const Settings& settings);
  // Has the guardian take over, as after a crash, and waits until it has thawed everything.
  ~Watchdog() override;

  Duration period() const override;
  void beat() override;
  int guardian_link() const override { return link_.get(); }
  void replace_guardian() override;

 private:
  void start_guardian();
  bool await_guardian() const;

  std::string directory_;
  int timeout_seconds_;
  pid_t guardian_ = 0;
  kernel::Descriptor link_;
};

}  // namespace psched::daemon
