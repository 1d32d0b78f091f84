#include "psched/daemon/runtime/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "config/text.h"

namespace psched::log {
namespace {

struct Severity {
  spdlog::level::level_enum level;
  int priority;
};

Severity severity(LogLevel level) {
  constexpr std::array<Severity, 4> kByLevel{{{spdlog::level::debug, LOG_DEBUG},
                                              {spdlog::level::info, LOG_INFO},
                                              {spdlog::level::warn, LOG_WARNING},
                                              {spdlog::level::err, LOG_ERR}}};
  return kByLevel.at(static_cast<std::size_t>(level));
}

// The variable alone may have been inherited by a process whose stderr goes elsewhere.
bool to_journal() {
  static const bool connected = [] {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat ours {};
    return stream != nullptr && fstat(STDERR_FILENO, &ours) == 0 &&
           stream == fmt::format("{}:{}", ours.st_dev, ours.st_ino);
  }();
  return connected;
}

std::atomic<unsigned>& error_count() {
  static std::atomic<unsigned> count;
  return count;
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("psched", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern(to_journal() ? "%v" : "%Y-%m-%d %H:%M:%S.%e psched %l: %v");
    return made;
  }();
  return instance;
}

}  // namespace

void set_level(LogLevel level) { logger().set_level(severity(level).level); }

bool wanted(LogLevel level) { return logger().should_log(severity(level).level); }

unsigned errors_logged() { return error_count(); }

void write(LogLevel level, std::string_view text) {
  if (level == LogLevel::error) ++error_count();
  const std::string prefix = to_journal() ? fmt::format("<{}>", severity(level).priority) : "";
  logger().log(severity(level).level, prefix + printable(text));
}

}  // namespace psched::log
