#include "psched/commands/apkill/signal_names.h"

#include <fmt/format.h>

#include <csignal>
#include <cstring>

#include "config/text.h"

namespace psched::commands {

std::optional<int> signal_named(std::string_view text) {
  if (same_letters(text.substr(0, 3), "sig")) text.remove_prefix(3);
  if (same_letters(text, "io")) return SIGIO;  // glibc knows it as POLL.
  if (same_letters(text, "rtmin")) return SIGRTMIN;
  if (same_letters(text, "rtmax")) return SIGRTMAX;
  for (int signal = 0; signal <= SIGRTMAX; ++signal) {
    const char* name = sigabbrev_np(signal);
    if (text == std::to_string(signal) || (name != nullptr && same_letters(text, name))) {
      return signal;
    }
    if (signal >= SIGRTMIN && (same_letters(text, fmt::format("rtmin+{}", signal - SIGRTMIN)) ||
                               same_letters(text, fmt::format("rtmax-{}", SIGRTMAX - signal)))) {
      return signal;
    }
  }
  return std::nullopt;
}

std::string signal_names() {
  std::string names;
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    if (const char* name = sigabbrev_np(signal)) names.append(name) += ' ';
  }
  return names + "RTMIN RTMAX";
}

}  // namespace psched::commands
