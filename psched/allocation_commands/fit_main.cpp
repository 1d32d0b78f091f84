// psched_fit: tells a batch system whether psched could place a job now.
#include "config/spelling.h"
#include "config/text.h"
#include "pbsif/fit.h"
#include "pbsif/job_table.h"
#include "psched/allocation_commands/daemon_timeout.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/protocol/status_file.h"

namespace psched::allocation_commands {
namespace {

constexpr Duration kUsualHold = std::chrono::minutes(1);

struct FitOptions {
  std::optional<pbsif::Resources> resources;
  std::optional<std::string> hold;
  std::optional<Duration> hold_for;
  std::string user;
  std::optional<limits::Resource> count;
};

gang::Capacity live_capacity(const protocol::RunDirectory& directory) {
  try {
    protocol::StatusReader<gang::Capacity> reader(directory.capacity());
    const gang::Capacity& capacity = reader.read();
    if (reader.stale()) throw Error("the daemon in {} is not running", directory.path());
    return capacity;
  } catch (const std::exception&) {
    // If there is no daemon, this says how to start one.
    client::Connection::open(directory);
    throw;
  }
}

// Only the daemon can say whether there is room, since a promise may have been made since the
// capacity was read, and the job's own earlier one does not count against it.
gang::FitResult promise(const protocol::RunDirectory& directory, const FitOptions& options,
                        const gang::Request& request) {
  try {
    client::Connection::open(directory).ask<protocol::Reserved>(
        protocol::Reserve{.user = options.user,
                          .job = *options.hold,
                          .request = request,
                          .promise_for = options.hold_for.value_or(kUsualHold)},
        kDaemonTimeout);
    return {};
  } catch (const client::Refusal& refusal) {
    if (refusal.cause() == protocol::Cause::busy) return {gang::Fit::later, refusal.what()};
    if (refusal.cause() == protocol::Cause::refused) return {gang::Fit::never, refusal.what()};
    throw;
  }
}

int print_result(const gang::FitResult& result, std::string_view when_it_fits) {
  if (result.fit == gang::Fit::now) {
    cli::print(fmt::format("fits now{}\n", when_it_fits));
    return 0;
  }
  const bool later = result.fit == gang::Fit::later;
  cli::print(fmt::format("{}: {}\n", later ? "not now" : "never", result.reason));
  return later ? 1 : 3;
}

int answer_fit(const FitOptions& options) {
  if (options.count.has_value() == options.resources.has_value()) {
    throw UsageError("give either -l LIST or --count UNIT");
  }
  if (options.hold ? options.count.has_value() : options.hold_for || !options.user.empty()) {
    throw UsageError("--for and --user go with --hold, and --hold goes with -l");
  }
  const auto directory = protocol::RunDirectory::find();
  const gang::Capacity capacity = live_capacity(directory);
  if (options.count) {
    cli::print(fmt::format("{}\n", pbsif::batch_share(capacity, *options.count)));
    return 0;
  }

  const auto request = pbsif::request_of(*options.resources, capacity);
  const gang::FitResult result = pbsif::probe(capacity, *options.resources);
  if (!request) return print_result(result, ": it asks for no processors");
  if (!options.hold || result.fit == gang::Fit::never) return print_result(result, "");
  return print_result(
      promise(directory, options, *request),
      fmt::format("; held for job {} until it is published, or for {}", *options.hold,
                  format_duration(options.hold_for.value_or(kUsualHold))));
}

void declare_fit(cli::Program& program, FitOptions& options) {
  const auto take_list = [&](const std::string& list) {
    (options.resources ? *options.resources : options.resources.emplace()).add(list);
  };
  const auto take_job = [&](const std::string& job) {
    pbsif::check_job_id(job);
    options.hold = job;
  };
  const auto take_time = [&](const std::string& time) {
    options.hold_for = parse_duration(time);
    if (options.hold_for == Duration::zero()) throw Error("give a time above zero");
  };
  const auto take_unit = [&](const std::string& unit) {
    options.count = enum_named<limits::Resource>(lowered(unit));
    if (options.count != limits::Resource::mppe && options.count != limits::Resource::mppssp) {
      throw Error("count mppe or mppssp, not '{}'", printable(unit));
    }
  };
  program.option("-l", "LIST", take_list, "The job's resources, as for qsub: mppe=4,pmppmem=1gb")
      .repeated();
  program.option("--hold", "JOB", take_job,
                 "If it fits, keep the room until JOB is published (for administrators)");
  program.option("--for", "TIME", take_time, "How long --hold lasts at most (default 60 s)");
  program.option("--user", "NAME", options.user, "Whose job --hold is for");
  program.option("--count", "UNIT", take_unit,
                 "Print how many mppe or mppssp batch jobs may share, for server_dyn_res");
  program.footer(fmt::format(
      "{}\nExit status: 0 fits now, 1 not now, 2 bad usage, 3 never, 4 no daemon or other failure",
      pbsif::Resources::help()));
}

}  // namespace
}  // namespace psched::allocation_commands

int main(int argc, char** argv) {
  psched::cli::Program program("psched_fit", "Say whether psched could place a batch job now");
  program.failure_status = 4;
  psched::allocation_commands::FitOptions options;
  psched::allocation_commands::declare_fit(program, options);
  return program.run(argc, argv, [&] { return psched::allocation_commands::answer_fit(options); });
}
