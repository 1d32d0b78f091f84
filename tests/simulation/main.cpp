// Runs the daemon's services through seed after seed; docs/architecture.md says how.
#include "calm.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/cli/program.h"
#include "psched/daemon/runtime/log.h"
#include "storm.h"

namespace psched::daemon::simulation {
namespace {

struct Result {
  std::string failure;
  std::uint64_t fingerprint = 0;
  std::size_t apruns = 0;
};

Result run_seed(std::uint64_t seed, bool traces) {
  const unsigned errors_before = log::errors_logged();
  Agenda agenda(seed, traces);
  Host host(agenda);
  Users users(host);
  Storm storm(host, users);
  std::string failure;
  try {
    host.run(agenda.dice.one_of<Duration>({300ms, 1s, 3s, 12s}));
    agenda.trace("the storm is over");
    storm.end();
    let_all_end(host, users);
    require(log::errors_logged() == errors_before, "the daemon has logged an error");
  } catch (const Violation& violation) {
    failure = violation.text;
  } catch (const std::exception& error) {
    failure = fmt::format("an exception has reached the loop: {}", error.what());
  }
  return {failure, agenda.fingerprint(), users.apruns.size()};
}

int run_seeds(std::uint64_t first, std::chrono::seconds span, bool keep_going) {
  constexpr unsigned kReplayEvery = 50;
  const auto deadline = std::chrono::steady_clock::now() + span;
  std::uint64_t seed = first;
  std::size_t apruns = 0;
  unsigned failures = 0;
  do {
    Result result = run_seed(seed, false);
    if (seed % kReplayEvery == 1 && run_seed(seed, false).fingerprint != result.fingerprint)
      result.failure = "a second run of it went another way";
    apruns += result.apruns;
    if (!result.failure.empty()) {
      ++failures;
      cli::print(fmt::format("seed {}: {}\n", seed, result.failure));
    }
    ++seed;
  } while (std::chrono::steady_clock::now() < deadline && (keep_going || failures == 0));
  cli::print(fmt::format("{} from {} on, with {}: {} failed{}\n", counted(seed - first, "seed"),
                         first, counted(apruns, "aprun"), failures,
                         failures > 0 ? "; --seed replays one" : ""));
  return failures > 0 ? 1 : 0;
}

int run_program(int argc, char** argv) {
  std::optional<std::uint64_t> seed;
  std::optional<std::chrono::seconds> span;
  bool keep_going = false;
  cli::Program program("daemon_simulation", "Try the daemon on orders of events that seeds choose");
  program.option(
      "--seed", "N", [&](const std::string& text) { seed = parse_integer(text, 0, INT64_MAX); },
      "Replay this seed, with a trace; with --seconds, begin at it");
  program.option(
      "--seconds", "N", [&](const std::string& text) { span.emplace(parse_integer(text)); },
      "Run seed after seed for so long, from 1 on");
  program.flag("--keep-going", keep_going, "Do not stop at the first seed that fails");
  return program.run(argc, argv, [&] {
    if (span) return run_seeds(seed.value_or(1), *span, keep_going);
    if (!seed) throw UsageError("give --seconds, or --seed to replay one");
    const std::string failure = run_seed(*seed, true).failure;
    cli::print(fmt::format("seed {}: {}\n", *seed, failure.empty() ? "all is well" : failure));
    return failure.empty() ? 0 : 1;
  });
}

}  // namespace
}  // namespace psched::daemon::simulation

int main(int argc, char** argv) { return psched::daemon::simulation::run_program(argc, argv); }
