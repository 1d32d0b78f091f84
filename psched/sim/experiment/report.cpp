#include "psched/sim/experiment/report.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "config/spelling.h"
#include "config/text.h"

namespace psched::sim {
namespace {

using Json = nlohmann::ordered_json;

Json groups_json(const char* key, const std::vector<Slowdown>& groups) {
  Json all = Json::array();
  for (const Slowdown& group : groups) {
    all.push_back({{key, group.name},
                   {"jobs", group.jobs},
                   {"mean_bounded_slowdown", group.mean},
                   {"p95_bounded_slowdown", group.p95},
                   {"p99_bounded_slowdown", group.p99}});
  }
  return all;
}

Json error_json(const std::optional<EstimateError>& error) {
  if (!error) return {};
  return {{"jobs", error->jobs},
          {"median_factor", error->median},
          {"p90_factor", error->p90},
          {"late_share", error->late}};
}

Json run_as_json(const Workload& workload, const Run& run) {
  const Figures& figures = run.figures;
  const std::optional<Bytes>& memory = run.scenario.memory.per_cpu;
  return {{"schema", 1},
          {"policy", name_of(run.scenario.policy)},
          {"swept", run.swept},
          {"cpus", run.scenario.cpus},
          {"cpus_per_node", run.scenario.cpus_per_node},
          {"cpu_memory_bytes", memory ? Json(*memory) : Json()},
          {"jobs", workload.jobs.size()},
          {"skipped", workload.skipped_count()},
          {"skipped_reasons", workload.skipped},
          {"mean_response_s", figures.mean_response_s},
          {"max_response_s", figures.max_response_s},
          {"mean_bounded_slowdown", figures.slowdown.mean},
          {"p95_bounded_slowdown", figures.slowdown.p95},
          {"p99_bounded_slowdown", figures.slowdown.p99},
          {"utilization", figures.utilization},
          {"makespan_s", figures.makespan_s},
          {"switches", run.outcome.switches},
          {"migrations", run.outcome.migrations},
          {"resizes", run.outcome.resizes},
          {"parkings", run.outcome.parkings},
          {"by_length", groups_json("run_time", figures.by_length)},
          {"by_width", groups_json("width", figures.by_width)},
          {"by_user", groups_json("user", figures.by_user)},
          {"contended_cpu_seconds", run.outcome.contended_seconds},
          {"estimate_error", error_json(figures.estimate_error)}};
}

std::string seconds_text(double seconds) {
  return fmt::format("{:.{}f} s", seconds, seconds < 100 ? 2 : 0);
}

std::string model_text(const Scenario& scenario) {
  const Costs& costs = scenario.costs;
  const MemoryModel& memory = scenario.memory;
  return fmt::format(
      "gang is charged {} us for a switch, and for a move {} and {} a CPU at {}/s\n"
      "the machine has {}\n",
      costs.gang_switch.count(), format_duration(costs.move), describe_size(memory.job_per_cpu),
      describe_size(costs.moved_per_second),
      memory.per_cpu ? describe_size(*memory.per_cpu) + " of memory a CPU" : "memory to spare");
}

// A row for each group, and a column for each run.
std::string breakdown_text(const Breakdown& breakdown, const std::vector<Run>& runs) {
  constexpr std::string_view kStart = "{:<22.22}  {:>7}";
  const auto width_of = [](const Run& run) { return std::max<std::size_t>(run.label().size(), 9); };
  std::string text =
      '\n' + fmt::format(kStart, fmt::format("Slowdown by {}", breakdown.title), "Jobs");
  for (const Run& run : runs) text += fmt::format("  {:>{}}", run.label(), width_of(run));
  const std::vector<Slowdown>& groups = runs.front().figures.*breakdown.groups;
  for (std::size_t at = 0; at < std::min(groups.size(), kMostGroupsShown); ++at) {
    if (groups[at].jobs == 0) continue;
    text += '\n' + fmt::format(kStart, printable(groups[at].name), groups[at].jobs);
    for (const Run& run : runs)
      text += fmt::format("  {:>{}.2f}", (run.figures.*breakdown.groups)[at].mean, width_of(run));
  }
  if (groups.size() > kMostGroupsShown)
    text += fmt::format("\nand {} more, which --json lists", groups.size() - kMostGroupsShown);
  return text + '\n';
}

std::string shares_text(const Run& run) {
  double all = 0;
  for (const auto& [user, seconds] : run.outcome.contended_seconds) all += seconds;
  if (run.scenario.weights.empty() || all == 0) return "";
  std::string text = fmt::format(
      "\nUnder {}, while every user wanted their whole share, the CPU time went", run.label());
  const char* comma = "";
  for (const auto& [user, seconds] : run.outcome.contended_seconds) {
    text += fmt::format("{} {:.1f}% to user {}", std::exchange(comma, ","), 100 * seconds / all,
                        printable(user));
  }
  return text + '\n';
}

std::string error_text(const Run& run) {
  const std::optional<EstimateError>& error = run.figures.estimate_error;
  if (!error) return "";
  return fmt::format(
      "\nUnder {}, the finish estimated for {} at submission was off by a factor of {:.2f} at the "
      "median and {:.2f} at the 90th percentile; {:.0f}% ended late\n",
      run.label(), counted(error->jobs, "job"), error->median, error->p90, 100 * error->late);
}

}  // namespace

std::string report_text(const Workload& workload, const std::vector<Run>& runs) {
  const Scenario& scenario = runs.front().scenario;
  std::string text = fmt::format("{} on {}, {} to a node\n", counted(workload.jobs.size(), "job"),
                                 counted(scenario.cpus, scenario.counts_gpus ? "GPU" : "CPU"),
                                 scenario.cpus_per_node);
  for (const auto& [reason, count] : workload.skipped) {
    text += fmt::format("skipped {}: {}\n", count, reason);
  }
  const auto is_gang = [](const Run& run) { return run.scenario.policy == Policy::gang; };
  if (std::ranges::any_of(runs, is_gang)) text += model_text(scenario);

  std::size_t width = std::string_view("Policy").size();
  for (const Run& run : runs) width = std::max(width, run.label().size());
  constexpr std::string_view kLine = "{:<{}}  {:>13}  {:>12}  {:>8}  {:>11}  {:>7}  {:>9}  {:>9}\n";
  text += '\n' + fmt::format(kLine, "Policy", width, "Mean response", "Longest", "Slowdown",
                             "Utilisation", "Moves", "95th", "99th");
  for (const Run& run : runs) {
    const Figures& figures = run.figures;
    text += fmt::format(
        kLine, run.label(), width, seconds_text(figures.mean_response_s),
        seconds_text(figures.max_response_s), fmt::format("{:.2f}", figures.slowdown.mean),
        fmt::format("{:.1f}%", 100 * figures.utilization), run.outcome.migrations,
        fmt::format("{:.2f}", figures.slowdown.p95), fmt::format("{:.2f}", figures.slowdown.p99));
  }
  for (const Breakdown& breakdown : kBreakdowns) text += breakdown_text(breakdown, runs);
  for (const Run& run : runs) text += shares_text(run) + error_text(run);
  return text;
}

std::string report_json(const Workload& workload, const std::vector<Run>& runs) {
  Json all = Json::array();
  for (const Run& run : runs) all.push_back(run_as_json(workload, run));
  const Json document = runs.size() == 1 ? all.front() : Json{{"schema", 1}, {"runs", all}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace psched::sim
