// psview: the machine as it is, as it changes, and as it was.
#include <fcntl.h>
#include <psched/client.h>
#include <pwd.h>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"
#include "psched/commands/common/status_json.h"
#include "psched/commands/common/times.h"
#include "psched/commands/psview/history.h"
#include "psched/commands/psview/metrics.h"
#include "psched/commands/psview/terminal.h"
#include "psched/commands/psview/timeline.h"
#include "psched/commands/psview/trace_json.h"

namespace psched::commands {
namespace {

using namespace std::chrono_literals;

struct ViewOptions {
  bool json = false;
  bool csv = false;
  bool watch = false;
  bool metrics = false;
  bool history = false;
  bool events = false;
  std::optional<Duration> interval;
  std::optional<std::string> timeline;
  std::optional<std::string> trace;
  std::optional<Duration> last;
  protocol::HistoryFilter filter;
};

cli::Take span_into(std::optional<Duration>& span, Duration least, Duration most) {
  return [&span, least, most](const std::string& text) {
    span = parse_duration(text);
    if (*span < least || *span > most) {
      throw Error("'{}' is not between {} and {}", excerpt(text), format_duration(least),
                  format_duration(most));
    }
  };
}

cli::Take time_into(std::optional<WallTime>& when) {
  return [&when](const std::string& text) {
    when = parse_time(text, kernel::wall_now(), Tense::past);
  };
}

// Records keep the name, or the number of an account that has none.
std::string recorded_user(const std::string& text) {
  if (text.empty()) throw Error("the user's name is empty");
  if (text.find_first_not_of("0123456789") != std::string::npos) return text;
  const passwd* entry = getpwuid(static_cast<uid_t>(parse_integer(text, 0, UINT32_MAX)));
  return entry == nullptr ? text : entry->pw_name;
}

void declare(cli::Program& program, ViewOptions& options) {
  program.flag("--json", options.json, "Print JSON");
  program.flag("-w,--watch", options.watch, "Keep the view up to date; q quits");
  program.option("--interval", "TIME", span_into(options.interval, 10ms, 24h),
                 "Between two views (0.5s; in a pipe 1s)");
  program.flag("--events", options.events, "Print each change in an application's life");
  program.flag("--metrics", options.metrics, "Print Prometheus text");
  program.option("--timeline", "FILE", options.timeline, "Draw recent slices and moves as SVG");
  program.option("--trace", "FILE", options.trace, "Write the same as JSON for Perfetto");
  program.option("--last", "TIME", span_into(options.last, 1ms, 24h), "How far back they go (1m)");
  program.flag("--history", options.history, "List finished applications");
  program.option(
      "-u,--user", "USER",
      [&options](const std::string& user) { options.filter.user = recorded_user(user); },
      "Only this user's");
  program.option("--since", "WHEN", time_into(options.filter.since),
                 "Only those that had not ended by then");
  program.option("--until", "WHEN", time_into(options.filter.until),
                 "Only those that were posted by then");
  program.flag("--csv", options.csv, "Print the history as CSV");
  program.footer(
      "WHEN is 2007-05-02, 2007-05-02T14:30[Z], 14:30, today, yesterday, or 90m for so\n"
      "long ago. A FILE of - is standard output.");
}

void check(const ViewOptions& options) {
  const auto refuse = [](bool wrong, std::string_view why) {
    if (wrong) throw UsageError("{}", why);
  };
  const protocol::HistoryFilter& filter = options.filter;
  const bool draws = options.timeline || options.trace;
  const std::array modes{options.watch, options.events, options.metrics, options.history, draws};
  refuse(std::ranges::count(modes, true) > 1,
         "choose one of --watch, --events, --metrics, --history, and --timeline or --trace");
  refuse(!options.history && (options.csv || !filter.user.empty() || filter.since || filter.until),
         "--user, --since, --until and --csv need --history");
  refuse(options.json && (options.csv || options.events || options.metrics || draws),
         "--json goes only with the plain view, --watch, or --history without --csv");
  refuse(options.interval && !options.watch, "--interval needs --watch");
  refuse(options.last && !draws, "--last needs --timeline or --trace");
  refuse(filter.since && filter.until && *filter.since > *filter.until, "--since is after --until");
}

// A dead daemon's clock stands still.
Lines view_of(client::Status& status, Screen screen) {
  const gang::Snapshot& snapshot = status.read();
  if (!status.stale()) return overview(snapshot, kernel::now(), screen);
  if (screen.height) --*screen.height;
  Lines lines = overview(snapshot, snapshot.taken, screen);
  lines.insert(lines.begin(), "STALE: the daemon is down; its last word is from " +
                                  local_time(snapshot.taken_wall));
  return lines;
}

std::string report_of(client::Status& status, bool json) {
  if (!json) return text_of(view_of(status, output_screen()));
  const gang::Snapshot& snapshot = status.read();
  return status_json(snapshot, status.stale());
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
    cli::print(metrics_text(snapshot));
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

// The history outlasts a personal daemon, so this starts one to read it.
void show_history(const ViewOptions& options) {
  auto connection = client::Connection::open_or_start(protocol::RunDirectory::find());
  std::string unprinted;
  const Write write = [&](std::string_view text) { unprinted += text; };
  const EachAccount each = [&](const TakeAccount& take) {
    for (protocol::QueryHistory query{options.filter};;) {
      const auto page = connection.ask<protocol::History>(query);
      if (page.accounts.empty()) return;
      std::ranges::for_each(page.accounts, take);
      cli::print(std::exchange(unprinted, {}));
      query.filter.after = page.accounts.back().apid;
    }
  };
  if (options.json) {
    write_history_json(each, write);
  } else if (options.csv) {
    write_history_csv(each, write);
  } else {
    write_history_table(each, write);
  }
  cli::print(unprinted);
}

void save(const std::string& path, const std::string& content) {
  if (path == "-") return cli::print(content);
  const auto file = kernel::Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (!kernel::write_all(file.get(), content)) throw_errno("cannot write {}", path);
}

void save_recent_past(const ViewOptions& options) {
  auto connection = client::Connection::open(protocol::RunDirectory::find());
  const Duration back = options.last.value_or(1min);
  const auto trace = last_of(connection.ask<protocol::Trace>(protocol::QueryTrace{back}), back);
  client::Status status;
  const std::vector<gang::NodeStatus>& nodes = status.read().nodes;
  if (options.timeline) save(*options.timeline, timeline_svg(trace, nodes));
  if (options.trace) save(*options.trace, trace_json(trace, nodes));
}

int psview(int argc, char** argv) {
  cli::Program program("psview", "Show psched's nodes, applications and parties.");
  ViewOptions options;
  declare(program, options);
  return program.run(argc, argv, [&] {
    check(options);
    if (options.watch) {
      watch(options);
    } else if (options.events) {
      show_events();
    } else if (options.metrics) {
      show_metrics();
    } else if (options.history) {
      show_history(options);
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
