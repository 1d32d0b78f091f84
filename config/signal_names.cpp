#include "config/signal_names.h"

#include <fmt/format.h>

#include <array>
#include <csignal>

#include "config/text.h"

namespace psched {

// glibc has such a table only since 2.32.
std::optional<std::string_view> signal_abbreviation(int signal) {
  static constexpr std::array<std::string_view, 31> kNames{
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  static_assert(kNames[SIGUSR1 - 1] == "USR1" && kNames[SIGSYS - 1] == "SYS");
  if (signal < 1 || signal > std::ssize(kNames)) return std::nullopt;
  return kNames.at(signal - 1);
}

std::string signal_name(int signal) {
  const auto name = signal_abbreviation(signal);
  return name ? fmt::format("SIG{}", *name) : fmt::format("signal {}", signal);
}

std::optional<int> signal_named(std::string_view text) {
  if (same_letters(text.substr(0, 3), "sig")) text.remove_prefix(3);
  if (same_letters(text, "io")) return SIGIO;  // Another name for POLL.
  if (same_letters(text, "rtmin")) return SIGRTMIN;
  if (same_letters(text, "rtmax")) return SIGRTMAX;
  for (int signal = 0; signal <= SIGRTMAX; ++signal) {
    const auto name = signal_abbreviation(signal);
    if (text == std::to_string(signal) || (name && same_letters(text, *name))) return signal;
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
    if (const auto name = signal_abbreviation(signal)) names.append(*name) += ' ';
  }
  return names + "RTMIN RTMAX";
}

}  // namespace psched
