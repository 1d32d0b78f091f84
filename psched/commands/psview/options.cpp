#include "psched/commands/psview/options.h"

#include <algorithm>
#include <array>

#include "config/error.h"
#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "psched/commands/common/arguments.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

using namespace std::chrono_literals;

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

void declare_records(cli::Program& program, ViewOptions& options) {
  program.flag("--jobs", options.jobs, "List detached jobs, with those that have ended");
  program.flag("--history", options.history, "List finished applications");
  program.flag("--usage", options.usage, "Report CPU hours, waits and memory");
  program.flag("--audit", options.audit, "List who did what, and why");
  program.flag("--limits", options.limits, "Show a user's limits, weight and share");
  program.option(
      "-u,--user", "USER",
      [&options](const std::string& user) { options.filter.user = parse_user(user); },
      "Only this user's");
  program.option("--since", "WHEN", time_into(options.filter.since), "Only from then on");
  program.option("--until", "WHEN", time_into(options.filter.until), "Only up to then");
  program.option(
      "--by", "KEYS", [&options](const std::string& keys) { options.by = parse_breakdown(keys); },
      "What the report has a line for (user)");
  program.flag("--csv", options.csv, "Print CSV");
  program.option("--html", "FILE", options.html, "Write the report as a page with charts");
  program
      .positional(
          "APID",
          [&options](const std::string& text) { options.names.push_back(parse_job_name(text)); },
          "With --history or --jobs: only these applications or jobs")
      .repeated();
}

}  // namespace

void declare_options(cli::Program& program, ViewOptions& options) {
  program.flag("--json", options.json, "Print JSON");
  program.flag("-w,--watch", options.watch, "Keep the view up to date; q quits");
  program.option("--interval", "TIME", span_into(options.interval, 10ms, 24h),
                 "Between two views (0.5s; in a pipe 1s)");
  program.flag("--events", options.events, "Print each change in an application's life");
  program.flag("--metrics", options.metrics, "Print Prometheus text");
  program.option("--timeline", "FILE", options.timeline, "Draw recent slices and moves as SVG");
  program.option("--trace", "FILE", options.trace, "Write the same as JSON for Perfetto");
  program.option("--last", "TIME", span_into(options.last, 1ms, 24h), "How far back they go (1m)");
  declare_records(program, options);
  program.footer(
      "WHEN is 2007-05-02, 2007-05-02T14:30[Z], 14:30, today, yesterday, or 90m or 1w\n"
      "for so long ago. KEYS are any of user, group, and one of day, week and month,\n"
      "with commas between. A FILE of - is standard output. A job is 7, 7_3, 7_[1-9],\n"
      "7_* or a name.");
}

void check_options(const ViewOptions& options) {
  const auto refuse = [](bool wrong, std::string_view why) {
    if (wrong) throw UsageError("{}", why);
  };
  const protocol::HistoryFilter& filter = options.filter;
  const bool draws = options.timeline || options.trace;
  const bool records = options.history || options.usage || options.audit;
  const bool by_time = filter.since || filter.until;
  const std::array modes{options.watch,   options.events, options.metrics,
                         options.history, options.usage,  options.audit,
                         options.limits,  options.jobs,   draws};
  refuse(std::ranges::count(modes, true) > 1,
         "choose one of --watch, --events, --metrics, --history, --usage, --audit, --limits, "
         "--jobs, and --timeline or --trace");
  refuse(!records && (options.csv || by_time),
         "--since, --until and --csv need --history, --usage or --audit");
  refuse(!records && !options.limits && !options.jobs && !filter.user.empty(),
         "--user needs --history, --usage, --audit, --limits or --jobs");
  refuse(!options.usage && (options.by || options.html), "--by and --html need --usage");
  refuse(!options.names.empty() && !options.history && !options.jobs,
         "an APID needs --history or --jobs");
  // With a job's name, --user says whose it is.
  const bool has_id =
      std::ranges::any_of(options.names, [](const JobName& name) { return !!name.ref; });
  refuse((!options.names.empty() && by_time) || (options.history && has_id && !filter.user.empty()),
         "choose records by APID, or by --user, --since and --until");
  refuse(std::ranges::count(std::array{options.json, options.csv, !!options.html}, true) > 1,
         "choose one of --json, --csv and --html");
  refuse(options.json && (options.events || options.metrics || draws),
         "--json does not go with --events, --metrics, --timeline or --trace");
  refuse(options.interval && !options.watch, "--interval needs --watch");
  refuse(options.last && !draws, "--last needs --timeline or --trace");
  refuse(filter.since && filter.until && *filter.since > *filter.until, "--since is after --until");
}

}  // namespace psched::commands
