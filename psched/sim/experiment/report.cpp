#include "psched/sim/experiment/report.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "config/spelling.h"

namespace psched::sim {
namespace {

using Json = nlohmann::ordered_json;

Json run_as_json(const Workload& workload, const Run& run) {
  const Figures& figures = run.figures;
  Json lengths = Json::array();
  for (std::size_t at = 0; at < kLengthClasses.size(); ++at) {
    lengths.push_back({{"run_time", kLengthClasses.at(at).name},
                       {"jobs", figures.jobs_by_length.at(at)},
                       {"mean_bounded_slowdown", figures.slowdown_by_length.at(at)}});
  }
  return {{"schema", 1},
          {"policy", name_of(run.scenario.policy)},
          {"swept", run.swept},
          {"cpus", run.scenario.cpus},
          {"cpus_per_node", run.scenario.cpus_per_node},
          {"jobs", workload.jobs.size()},
          {"skipped", workload.skipped_count()},
          {"skipped_reasons", workload.skipped},
          {"mean_response_s", figures.mean_response_s},
          {"max_response_s", figures.max_response_s},
          {"mean_bounded_slowdown", figures.mean_bounded_slowdown},
          {"utilization", figures.utilization},
          {"makespan_s", figures.makespan_s},
          {"switches", run.outcome.switches},
          {"migrations", run.outcome.migrations},
          {"resizes", run.outcome.resizes},
          {"by_length", lengths}};
}

std::string seconds_text(double seconds) {
  return fmt::format("{:.{}f} s", seconds, seconds < 100 ? 2 : 0);
}

std::string costs_text(const Costs& costs) {
  return fmt::format("gang is charged {} us for a switch, and for a move {} and {} a CPU at {}/s\n",
                     costs.gang_switch.count(), format_duration(costs.move),
                     describe_size(costs.memory_per_cpu), describe_size(costs.moved_per_second));
}

}  // namespace

std::string report_text(const Workload& workload, const std::vector<Run>& runs) {
  const Scenario& scenario = runs.front().scenario;
  std::string text = fmt::format("{} on {}, {} to a node\n", counted(workload.jobs.size(), "job"),
                                 counted(scenario.cpus, "CPU"), scenario.cpus_per_node);
  for (const auto& [reason, count] : workload.skipped) {
    text += fmt::format("skipped {}: {}\n", count, reason);
  }
  const auto is_gang = [](const Run& run) { return run.scenario.policy == Policy::gang; };
  if (std::ranges::any_of(runs, is_gang)) text += costs_text(scenario.costs);

  std::size_t width = std::string_view("Policy").size();
  for (const Run& run : runs) width = std::max(width, run.label().size());
  constexpr std::string_view kLine = "{:<{}}  {:>13}  {:>12}  {:>8}  {:>11}  {:>7}\n";
  text += '\n' + fmt::format(kLine, "Policy", width, "Mean response", "Longest", "Slowdown",
                             "Utilisation", "Moves");
  for (const Run& run : runs) {
    const Figures& figures = run.figures;
    text += fmt::format(kLine, run.label(), width, seconds_text(figures.mean_response_s),
                        seconds_text(figures.max_response_s),
                        fmt::format("{:.2f}", figures.mean_bounded_slowdown),
                        fmt::format("{:.1f}%", 100 * figures.utilization), run.outcome.migrations);
  }
  return text;
}

std::string report_json(const Workload& workload, const std::vector<Run>& runs) {
  Json all = Json::array();
  for (const Run& run : runs) all.push_back(run_as_json(workload, run));
  const Json document = runs.size() == 1 ? all.front() : Json{{"schema", 1}, {"runs", all}};
  return document.dump(2) + '\n';
}

}  // namespace psched::sim
