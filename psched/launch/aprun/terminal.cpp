#include "psched/launch/aprun/terminal.h"

#include <sys/socket.h>
#include <unistd.h>

#include "kernel_iface/self_process.h"

namespace psched::launch {
namespace {

constexpr Duration kForegroundCheck = std::chrono::milliseconds(50);

// Also if a shell among the PEs gave it to a group that is gone.
bool return_terminal(int device, pid_t from, pid_t to) {
  const pid_t holder = tcgetpgrp(device);
  const bool abandoned = holder > 0 && killpg(holder, 0) != 0 && errno == ESRCH;
  return (holder == from || abandoned) && tcsetpgrp(device, to) == 0;
}

void report_group_signals(int socket, int device, pid_t group, pid_t apruns_group) {
  const kernel::SignalQueue signals(
      {SIGTTIN, SIGTTOU, SIGTSTP, SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGABRT, SIGUSR1, SIGUSR2});
  for (bool aprun_lives = true; aprun_lives;) {
    Poller poller;
    poller.watch(socket, [&] { aprun_lives = false; });
    poller.watch(signals.fd(), [] {});
    poller.wait();
    while (const auto signal = signals.next()) {
      send(socket, &*signal, sizeof *signal, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
  }
  return_terminal(device, group, apruns_group);
}

}  // namespace

Terminal::Terminal(kernel::Descriptor device, pid_t pes_group, Callbacks callbacks)
    : device_(std::move(device)),
      group_(pes_group),
      callbacks_(std::move(callbacks)),
      helper_("apterminal", pes_group, {device_.get()}, [this, ours = getpgrp()](int socket) {
        report_group_signals(socket, device_.get(), group_, ours);
      }) {
  // As in a shell's $(...). A read would fail where it otherwise tells us of the need.
  if (kernel::is_ignored(SIGTTIN) && tcgetpgrp(STDIN_FILENO) == getpgrp()) {
    wanted_ = true;
    lend_if_wanted();
  }
}

void Terminal::watch(Poller& poller) {
  if (helper_lives_) poller.watch(helper_.socket(), [this] { receive_signal(); });
  if (wanted_) poller.wake_within(kForegroundCheck);
}

void Terminal::receive_signal() {
  signalfd_siginfo info{};
  helper_lives_ = recv(helper_.socket(), &info, sizeof info, 0) == sizeof info;
  if (!helper_lives_) return;
  const int signal = static_cast<int>(info.ssi_signo);

  if (signal == SIGTTIN || signal == SIGTTOU) {
    wanted_ = pes_stopped_ = true;
    lend_if_wanted();
    if (wanted_) callbacks_.on_waiting();
  } else if (signal == SIGTSTP) {
    // The shell knows only aprun's group as the job, so that is the one to stop.
    if (kernel::is_ignored(SIGTSTP) || !take_back()) return;
    pes_stopped_ = true;
    killpg(0, SIGTSTP);
  } else {
    if (info.ssi_code == SI_KERNEL) callbacks_.on_key(signal);
    // A stopped process would not see its signal.
    continue_pes();
  }
}

void Terminal::drain_signals() {
  shutdown(helper_.socket(), SHUT_WR);
  kill(helper_.pid(), SIGCONT);
  signalfd_siginfo info{};
  while (recv(helper_.socket(), &info, sizeof info, 0) == sizeof info) {
    const int signal = static_cast<int>(info.ssi_signo);
    const bool stops = signal == SIGTTIN || signal == SIGTTOU || signal == SIGTSTP;
    if (!stops && info.ssi_code == SI_KERNEL) callbacks_.on_key(signal);
  }
  helper_lives_ = false;
}

void Terminal::lend_if_wanted() {
  if (!wanted_) return;
  const pid_t holder = tcgetpgrp(device_.get());
  if (holder == getpgrp()) {
    if (!modes_) tcgetattr(device_.get(), &modes_.emplace());
    tcsetpgrp(device_.get(), group_);
  } else if (holder != group_ && holder >= 0) {
    return;
  }
  wanted_ = false;
  continue_pes();
}

bool Terminal::take_back() { return modes_ && return_terminal(device_.get(), group_, getpgrp()); }

// In the background they go on too, until they next touch the terminal.
void Terminal::resume() {
  wanted_ = pes_stopped_ || (modes_ && kernel::is_ignored(SIGTTIN));
  lend_if_wanted();
  wanted_ = false;
  continue_pes();
}

void Terminal::restore_modes() const {
  if (modes_ && tcgetpgrp(device_.get()) == getpgrp()) tcsetattr(device_.get(), TCSANOW, &*modes_);
}

void Terminal::continue_pes() {
  if (std::exchange(pes_stopped_, false)) killpg(group_, SIGCONT);
}

}  // namespace psched::launch
