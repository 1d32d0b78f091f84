#include "psched/commands/psview/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "config/error.h"
#include "kernel_iface/descriptor.h"
#include "psched/cli/program.h"

namespace psched::commands {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

winsize window_size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) {
    return {.ws_row = 24, .ws_col = 80};
  }
  return size;
}

int poll_timeout(Duration interval) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(interval).count());
}

// While it lives: the alternate screen, no cursor, no wrapping, and keys one by one without echo.
class FullScreen {
 public:
  FullScreen() : has_keys_(tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios raw = before_;
    raw.c_lflag &= ~(ICANON | ECHO);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    kernel::write_all(STDOUT_FILENO, "\033[?1049h\033[?25l\033[?7l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    kernel::write_all(STDOUT_FILENO, "\033[?7h\033[?25h\033[?1049l");
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  int keys() const { return has_keys_ ? STDIN_FILENO : -1; }

  // Each line replaces the one before it; clearing the whole screen first would flicker.
  static void show(const Lines& lines, std::size_t height) {
    std::string frame;
    for (std::size_t row = 0; row < height; ++row) {
      frame += fmt::format("\033[{}H\033[K{}", row + 1, row < lines.size() ? lines[row] : "");
    }
    cli::print(frame);
  }

 private:
  termios before_{};
  bool has_keys_;
};

// Holds signals back while it lives, so that the terminal is restored before they take effect.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) {
      sigaddset(&held, signal);
    }
    fd_ = kernel::Descriptor(signalfd(-1, &held, SFD_CLOEXEC));
    if (!fd_) throw_errno("cannot wait for signals");
    sigprocmask(SIG_BLOCK, &held, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

  int fd() const { return fd_.get(); }
  int take() const {
    signalfd_siginfo info{};
    return read(fd(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : SIGHUP;
  }

 private:
  sigset_t before_{};
  kernel::Descriptor fd_;
};

// Returns the signal that ended it, or zero for q.
int redraw_until_stopped(Duration interval, const std::function<Lines(const Screen&)>& draw) {
  const HeldSignals signals;
  const FullScreen terminal;
  while (true) {
    Screen screen = output_screen();
    screen.height = window_size().ws_row;
    FullScreen::show(draw(screen), *screen.height);

    std::array<pollfd, 2> sources{{{signals.fd(), POLLIN}, {terminal.keys(), POLLIN}}};
    poll(sources.data(), sources.size(), poll_timeout(interval));
    const int signal = sources[0].revents != 0 ? signals.take() : SIGWINCH;
    if (signal != SIGWINCH) return signal;
    char key = 0;
    if (sources[1].revents != 0 && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')) return 0;
  }
}

}  // namespace

bool is_drawable() { return isatty(STDOUT_FILENO) != 0 && variable("TERM") != "dumb"; }

Screen output_screen() {
  return {.width = window_size().ws_col, .colour = is_drawable() && variable("NO_COLOR").empty()};
}

void watch_on_terminal(Duration interval, const std::function<Lines(const Screen&)>& draw) {
  // raise() returns after Ctrl-Z and fg, or if the signal is ignored.
  while (const int signal = redraw_until_stopped(interval, draw)) (void)std::raise(signal);
}

void watch_in_pipe(Duration interval, const std::function<std::string()>& report) {
  pollfd reader_gone{STDOUT_FILENO, 0};
  do {
    cli::print(report());
  } while (poll(&reader_gone, 1, poll_timeout(interval)) <= 0);
}

}  // namespace psched::commands
