// Lets an application use aprun's terminal.
//
// The PEs' process group is in the background, so Ctrl-C and Ctrl-Z reach aprun, which is never
// frozen. When a PE reads the terminal or sets its modes, the kernel stops that group. aprun then
// lends it the terminal, if and when aprun itself is in the foreground. Copying the input through
// a pipe or a second terminal instead would swallow what is typed ahead for the shell, and do
// nothing for a program that opens /dev/tty.
//
// A helper process in the PEs' group tells aprun of the signals that the group gets.
#pragma once

#include <termios.h>

#include <functional>
#include <optional>

#include "psched/launch/aprun/helper_process.h"
#include "psched/launch/common/poller.h"

namespace psched::launch {

class Terminal {
 public:
  struct Callbacks {
    std::function<void(int signal)> on_key;  // The PEs have been sent this from the keyboard.
    std::function<void()> on_waiting;        // They want the terminal, and aprun does not have it.
  };

  // `device` is /dev/tty. SIGTTOU and the terminal's other signals must be blocked.
  Terminal(kernel::Descriptor device, pid_t pes_group, Callbacks callbacks);

  pid_t helper_pid() const { return helper_.pid(); }
  void watch(Poller& poller);
  // Call on each turn of the loop: a shell brings a running job to the foreground without a signal.
  void lend_if_wanted();
  // False if the PEs did not have it.
  bool take_back();
  // At the end: handles the signals that the PEs' group has had so far, and stops the helper.
  void drain_signals();
  // After aprun was stopped.
  void resume();
  // For an application that was killed with the modes changed.
  void restore_modes() const;

 private:
  void receive_signal();
  void continue_pes();

  kernel::Descriptor device_;
  pid_t group_;
  Callbacks callbacks_;
  HelperProcess helper_;
  bool helper_lives_ = true;
  bool wanted_ = false;
  bool pes_stopped_ = false;
  std::optional<termios> modes_;  // From before the first loan.
};

}  // namespace psched::launch
