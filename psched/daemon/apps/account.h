#pragma once

#include <csignal>
#include <optional>

#include "psched/daemon/apps/application.h"

namespace psched::daemon {

// What is known of an application's end beyond its record.
struct Ending {
  WallTime when;
  Duration cpu_time{};
  std::optional<protocol::Finished> report;  // aprun's, if it lived to send one.
  std::optional<Duration> in_slices;         // Of one that is still running, whose record lags.
  int cancelled_by = SIGTERM;                // For an aprun that was not connected at the time.
};

protocol::Account account_of(const Application& app, const Ending& ending);

}  // namespace psched::daemon
