#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <utility>

#include "config/error.h"
#include "config/parameters.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/cli/program.h"
#include "psched/sim/experiment/report.h"
#include "psched/sim/replay/hosts.h"
#include "psched/sim/traces/formats.h"

namespace psched::sim {
namespace {

constexpr unsigned kMostCpus = kMaxId + 1;
constexpr unsigned kMostNodes = 4096;
constexpr unsigned kMostGpus = 64;

struct Options {
  std::optional<std::string> trace;
  Scenario scenario;
  std::vector<Policy> policies;
  std::vector<std::string> sweeps;
  std::vector<std::string> malleable_jobs;
  unsigned malleable_percent = 0;
  bool no_estimates = false;
  bool exact_estimates = false;
  double load = 1;
  unsigned memory_percent = 0;
  unsigned hosts = 0;
  Duration clock_error = std::chrono::milliseconds(1);
  std::optional<std::string> svg;
  bool json = false;
};

cli::Target count_into(unsigned& count, unsigned least, unsigned most) {
  return [&count, least, most](const std::string& text) {
    count = static_cast<unsigned>(parse_integer(text, least, most));
  };
}

cli::Target time_into(Duration& span) {
  return [&span](const std::string& text) {
    // Clock errors and switches are shorter than the milliseconds that other times stop at.
    const auto number = [&] { return parse_real(text.substr(0, text.size() - 2)); };
    span = text.ends_with("us") ? from_seconds(number() / 1e6)
           : text.ends_with("ms") && text.find_first_of("dhm") == text.size() - 2
               ? from_seconds(number() / 1e3)
               : parse_duration(text);
    if (span < Duration::zero() || span > std::chrono::hours(24))
      throw Error("give a time from 0 to 1d");
  };
}

cli::Target size_into(auto& target) {
  return [&target](const std::string& text) {
    const Bytes size = parse_size(text, kMiB);
    if (size < kKiB || size > 1024 * kGiB) throw Error("give a size from 1kb to 1tb");
    target = size;
  };
}

void add_policies(std::vector<Policy>& policies, const std::string& names) {
  for (const std::string_view name : split(names, ',')) {
    const auto policy = enum_named<Policy>(lowered(trim(name)));
    if (!policy) throw Error("'{}' is not one of fcfs, easy, gang", excerpt(name));
    policies.push_back(*policy);
  }
}

void add_weight(Scenario& scenario, const std::string& text) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos) throw Error("write it as in ann=2");
  const double weight = parse_real(text.substr(equals + 1));
  if (weight < 0.01 || weight > 1000) throw Error("give a weight from 0.01 to 1000");
  scenario.weights[text.substr(0, equals)] = weight;
}

void declare_experiment(cli::Program& program, Options& options) {
  Scenario& scenario = options.scenario;
  program.positional(
      "TRACE", options.trace,
      "Standard Workload Format, sacct's output, or psview --history --json or --csv; "
      "plain or gzipped; - is standard input");
  program.option("--cpus", "N", count_into(scenario.cpus, 1, kMostCpus),
                 "CPUs of the machine (default: the trace's MaxProcs)");
  program.flag("--gpus", scenario.counts_gpus,
               "The trace's processors are GPUs, each with one CPU (default: as its header says)");
  program.option("--cpus-per-node", "N", count_into(scenario.cpus_per_node, 1, kMostCpus),
                 "CPUs of each NUMA node (default: all)");
  program
      .option(
          "--policy", "LIST",
          [&](const std::string& names) { add_policies(options.policies, names); },
          "fcfs, easy or gang, or several with commas (default: all)")
      .repeated();
  program
      .option(
          "--set", "PATH=VALUE",
          [&](const std::string& text) { assign_parameter(scenario.settings, text); },
          "Set a parameter of the gang policy")
      .repeated();
  program.option("--sweep", "PATH=A,B", options.sweeps, "Run the gang policy once for each value")
      .repeated();
  program
      .option(
          "--weight", "USER=N", [&](const std::string& text) { add_weight(scenario, text); },
          "Give a user of the trace this weight under the gang policy (default: 1)")
      .repeated();
  program.option(
      "--limits", "FILE",
      [&](const std::string& path) {
        scenario.limits = limits::Database::parse(read_unpacked(path), path);
      },
      "Keep to the users' weights and totals in this limits file under the gang policy");
  program.option("--array-limit", "N", count_into(scenario.array_limit, 1, kMostCpus),
                 "Run at most N tasks of an array at once under the gang policy");
  program.flag("--no-estimates", options.no_estimates, "Ignore the users' run time estimates");
  program.flag("--exact-estimates", options.exact_estimates,
               "Take each job's run time as its estimate");
  program.option(
      "--load", "FACTOR",
      [&](const std::string& text) {
        options.load = parse_real(text);
        if (options.load < 0.01 || options.load > 1000)
          throw Error("give a factor from 0.01 to 1000");
      },
      "Let jobs arrive this many times as fast (default: 1)");
  program.option("--svg", "FILE", options.svg,
                 "Draw utilisation, and slowdown by job length, width and user");
  program.flag("--json", options.json, "Print JSON");
}

void declare_model(cli::Program& program, Options& options) {
  Costs& costs = options.scenario.costs;
  MemoryModel& memory = options.scenario.memory;
  program.option("--switch-cost", "TIME", time_into(costs.gang_switch),
                 "Time that a gang loses when it is switched in (default: 150us)");
  program.option("--move-cost", "TIME", time_into(costs.move),
                 "Time that a move takes besides its pages (default: 2ms)");
  program.option("--move-rate", "SIZE", size_into(costs.moved_per_second),
                 "Memory moved in a second (default: 1gb)");
  program.option("--memory-per-cpu", "SIZE", size_into(memory.job_per_cpu),
                 "Memory that a job uses for each CPU, unless the trace says (default: 256mb)");
  program.option("--memory-share", "PERCENT", count_into(options.memory_percent, 1, 100),
                 "The same, as a share of the memory that a CPU has");
  program.option("--cpu-memory", "SIZE", size_into(memory.per_cpu),
                 "Memory that the machine has for each CPU (default: the trace's MaxMemory, or "
                 "enough to spare)");
  program.option("--swap", "PERCENT", count_into(options.scenario.swap_percent, 0, 100'000),
                 "Swap to park jobs in, as a share of the machine's memory (default: 0)");
  program.option("--park-rate", "SIZE", size_into(costs.parked_per_second),
                 "Memory parked or brought back in a second (default: 500mb)");
  program.option("--gpu-memory", "SIZE", size_into(costs.gpu_memory),
                 "Memory that a job has on a GPU, which is parked at 5gb a second (default: 40gb)");
  program.option("--malleable", "PERCENT", count_into(options.malleable_percent, 0, 100),
                 "Make this share of the jobs malleable");
  program.option("--malleable-job", "ID", options.malleable_jobs, "Make this job malleable")
      .repeated();
  program.option("--malleable-range", "N", count_into(costs.malleable_range, 1, kMaxId),
                 "They run on N times fewer to N times more CPUs (default: 4)");
  program.option(
      "--efficiency", "PERCENT",
      [&](const std::string& text) {
        costs.efficiency = static_cast<double>(parse_integer(text, 1, 100)) / 100;
      },
      "Their parallel efficiency at the width in the trace (default: 90)");
  program.option("--resize-cost", "TIME", time_into(costs.resize),
                 "Time that they lose in a resize (default: 1s)");
  program.option("--hosts", "N", count_into(options.hosts, 1, 100'000),
                 "In place of a trace: the efficiency of two jobs that span N hosts");
  program.option("--clock-error", "TIME", time_into(options.clock_error),
                 "Most that a host's clock is off by (default: 1ms)");
}

void settle_machine(Scenario& scenario, const Workload& workload) {
  if (scenario.cpus == 0) scenario.cpus = workload.machine_cpus;
  if (scenario.cpus == 0 || scenario.cpus > kMostCpus) {
    throw UsageError("the trace does not name a machine of up to {} CPUs; give --cpus", kMostCpus);
  }
  scenario.counts_gpus |= workload.counts_gpus;
  if (scenario.counts_gpus && scenario.cpus > kMostGpus)
    throw UsageError("one machine has at most {} GPUs; lower --cpus", kMostGpus);
  if (scenario.cpus_per_node == 0 || scenario.cpus_per_node > scenario.cpus)
    scenario.cpus_per_node = scenario.cpus;
  if (scenario.cpus > scenario.cpus_per_node * kMostNodes) {
    throw UsageError("that is more than {} nodes; raise --cpus-per-node", kMostNodes);
  }
}

void adjust_jobs(const Options& options, Workload& workload) {
  std::uint64_t owed = 0;  // Spreads the malleable ones evenly through the trace.
  for (Job& job : workload.jobs) {
    if (options.no_estimates) job.estimate.reset();
    if (options.exact_estimates) job.estimate = job.run;
    if (options.load != 1) job.submitted = from_seconds(to_seconds(job.submitted) / options.load);
    owed += options.malleable_percent;
    job.malleable = owed >= 100;
    owed %= 100;
  }
  for (const std::string& id : options.malleable_jobs) {
    const auto job = std::ranges::find(workload.jobs, id, &Job::id);
    if (job == workload.jobs.end())
      throw UsageError("--malleable-job: the trace has no job {}", excerpt(id));
    job->malleable = true;
  }
  for (const auto& [user, weight] : options.scenario.weights) {
    if (std::ranges::count(workload.jobs, user, &Job::user) == 0)
      throw UsageError("--weight: the trace has no user {}", excerpt(user));
  }
}

void check_has_jobs(const Workload& workload, const std::string& trace) {
  if (!workload.jobs.empty()) return;
  std::string reasons;
  for (const auto& [reason, count] : workload.skipped)
    reasons += fmt::format("; skipped {}: {}", count, reason);
  throw Error("{} has no job to replay{}", printable(trace), reasons);
}

// A terminal gets one line that is rewritten; a log gets a line for each tenth of a long run.
void run_showing_progress(const Workload& workload, std::vector<Run>& runs) {
  const bool terminal = isatty(STDERR_FILENO) == 1;
  int tenths = 0;
  run_all(workload, runs, [&](double done) {
    if (terminal) {
      fmt::print(stderr, "\rreplaying: {:.0f}%", 100 * done);
    } else if (const auto now = static_cast<int>(10 * done); std::exchange(tenths, now) != now) {
      fmt::print(stderr, "replaying: {}%\n", 10 * now);
    }
  });
  if (terminal) fmt::print(stderr, "\r\033[K");
}

void replay_trace(Options& options, const std::string& trace) {
  Workload workload = read_workload(trace);
  check_has_jobs(workload, trace);
  settle_machine(options.scenario, workload);
  workload.skip_wider_than(options.scenario.cpus);
  check_has_jobs(workload, trace);
  adjust_jobs(options, workload);
  if (options.scenario.counts_gpus && std::ranges::any_of(workload.jobs, &Job::malleable))
    throw UsageError("a job with GPUs cannot be malleable");
  MemoryModel& memory = options.scenario.memory;
  if (!memory.per_cpu) memory.per_cpu = workload.memory_per_cpu;
  if (options.memory_percent > 0) memory.give_jobs(options.memory_percent / 100.0, workload);
  if (options.policies.empty()) options.policies = {Policy::fcfs, Policy::easy, Policy::gang};

  std::vector<Run> runs = plan_runs(options.scenario, options.policies, options.sweeps);
  run_showing_progress(workload, runs);
  cli::print(options.json ? report_json(workload, runs) : report_text(workload, runs));
  if (options.svg && !(std::ofstream(*options.svg) << report_svg(runs) << std::flush)) {
    throw_errno("cannot write {}", printable(*options.svg));
  }
}

void simulate_hosts(const Options& options) {
  const Settings& settings = options.scenario.settings;
  const double efficiency = spanning_efficiency(
      {options.hosts, options.clock_error, options.scenario.costs.gang_switch, settings});
  const double error_ms = 1000 * to_seconds(options.clock_error);
  if (options.json) {
    cli::print(fmt::format(
        R"({{"schema": 1, "hosts": {}, "clock_error_ms": {:g}, "slice_ms": {}, "simulated_efficiency": {:.4f}}})"
        "\n",
        options.hosts, error_ms, settings.slice() / std::chrono::milliseconds(1), efficiency));
  } else {
    cli::print(fmt::format(
        "simulated efficiency {:.1f}%: two jobs on {}, {} ms slices, clocks off by up to {:g} ms\n",
        100 * efficiency, counted(options.hosts, "host"),
        settings.slice() / std::chrono::milliseconds(1), error_ms));
  }
}

}  // namespace
}  // namespace psched::sim

int main(int argc, char** argv) {
  psched::cli::Program program(
      "psched_sim", "Replay a workload under psched's scheduler, FCFS or EASY backfilling");
  psched::sim::Options options;
  declare_experiment(program, options);
  declare_model(program, options);
  return program.run(argc, argv, [&] {
    if (options.trace.has_value() == (options.hosts > 0))
      throw psched::UsageError("give either a TRACE or --hosts");
    if (options.no_estimates && options.exact_estimates)
      throw psched::UsageError("give only one of --no-estimates and --exact-estimates");
    options.trace ? replay_trace(options, *options.trace) : simulate_hosts(options);
    return 0;
  });
}
