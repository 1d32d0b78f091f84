// psview: the machine as it is, as it changes, and as it was.
#include <psched/client.h>

#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"
#include "psched/commands/common/status_json.h"
#include "psched/commands/common/times.h"
#include "psched/commands/psview/inquiries.h"
#include "psched/commands/psview/metrics.h"
#include "psched/commands/psview/options.h"
#include "psched/commands/psview/terminal.h"

namespace psched::commands {
namespace {

using namespace std::chrono_literals;

// A dead daemon's clock stands still.
Lines view_of(client::Status& status, Screen screen) {
  const gang::Snapshot& snapshot = status.read();
  const JobListing jobs = current_jobs(snapshot, status.stale());
  if (!status.stale()) return overview(snapshot, kernel::now(), screen, jobs);
  if (screen.height) --*screen.height;
  Lines lines = overview(snapshot, snapshot.taken, screen, jobs);
  lines.insert(lines.begin(), "STALE: the daemon is down; its last word is from " +
                                  local_time(snapshot.taken_wall));
  return lines;
}

std::string report_of(client::Status& status, bool json) {
  if (!json) return text_of(view_of(status, output_screen()));
  const gang::Snapshot& snapshot = status.read();
  return status_json(snapshot, status.stale(), current_jobs(snapshot, status.stale()));
}

void show_once(bool json) {
  client::Status status;
  cli::print(report_of(status, json));
  status.require_fresh();
}

void watch(const ViewOptions& options) {
  client::Status status;
  if (is_drawable() && !options.json) {
    watch_on_terminal(options.interval.value_or(500ms),
                      [&](const Screen& screen) { return view_of(status, screen); });
  } else {
    watch_in_pipe(options.interval.value_or(1s),
                  [&] { return report_of(status, options.json) + (options.json ? "" : "\n"); });
  }
}

void show_metrics() {
  try {
    client::Status status;
    const gang::Snapshot& snapshot = status.read();
    status.require_fresh();
    cli::print(metrics_text(snapshot, current_jobs(snapshot, false).jobs));
  } catch (const client::DaemonDown&) {
    cli::print(metrics_without_daemon());
    throw;
  }
}

[[noreturn]] void show_events() {
  api::Events events = api::Client().follow();
  while (true) {
    const api::Event event = events.next();
    cli::print(fmt::format("{} {} {}{}{}\n", iso_time(std::chrono::floor<Duration>(event.when)),
                           event.apid, to_string(event.change), event.text.empty() ? "" : ": ",
                           printable(event.text)));
  }
}

int psview(int argc, char** argv) {
  cli::Program program("psview", "Show psched's nodes, applications and parties.");
  ViewOptions options;
  declare_options(program, options);
  return program.run(argc, argv, [&] {
    check_options(options);
    if (options.jobs) return show_jobs(program, options);
    if (!options.names.empty()) return show_records(program, options);
    if (options.watch) {
      watch(options);
    } else if (options.events) {
      show_events();
    } else if (options.metrics) {
      show_metrics();
    } else if (options.history) {
      show_history(options);
    } else if (options.usage) {
      show_usage(options);
    } else if (options.audit) {
      show_audit(options);
    } else if (options.limits) {
      show_limits(options);
    } else if (options.timeline || options.trace) {
      save_recent_past(options);
    } else {
      show_once(options.json);
    }
    return 0;
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::psview(argc, argv); }
