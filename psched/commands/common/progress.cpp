#include "psched/commands/common/progress.h"

#include <unistd.h>

#include <utility>

#include "config/text.h"
#include "kernel_iface/clock.h"

namespace psched::commands {

void ProgressLine::show(const std::string& text) {
  const Time now = kernel::now();
  if (on_terminal_) {
    // Without wrapping, which the next return could not undo.
    kernel::write_all(STDERR_FILENO, fmt::format("\r\033[?7l{}\033[K\033[?7h", text));
    to_clear_ = true;
  } else if (now >= next_line_) {
    kernel::write_all(STDERR_FILENO, text + '\n');
    next_line_ = now + std::chrono::seconds(1);
  }
}

void ProgressLine::clear() {
  if (std::exchange(to_clear_, false)) kernel::write_all(STDERR_FILENO, "\r\033[K");
}

protocol::FromDaemon receive_with_progress(client::Connection& daemon,
                                           const cli::Program& program) {
  ProgressLine line;
  protocol::FromDaemon message = daemon.receive();
  while (const auto* progress = std::get_if<protocol::Progress>(&message)) {
    if (progress->result) {
      line.clear();
      cli::print(printable(progress->text) + '\n');
    } else {
      line.show(printable(progress->text));
    }
    message = daemon.receive();
  }
  line.clear();
  if (auto* failure = std::get_if<protocol::Failure>(&message)) {
    for (std::size_t end = 0; (end = failure->text.find('\n')) != std::string::npos;) {
      program.warn(failure->text.substr(0, end));
      failure->text.erase(0, end + 1);
    }
  }
  return message;
}

}  // namespace psched::commands
