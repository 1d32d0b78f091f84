#include "psched/sim/experiment/figures.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace psched::sim {
namespace {

// Shorter jobs count as this long, or they alone would decide every mean.
constexpr double kShortestCounted = 10;

// The jobs whose run time in seconds, or whose width, is up to that.
struct Band {
  const char* name;
  double up_to;
};
using Bands = std::array<Band, 5>;
constexpr Bands kLengths{{{"to 1 min", 60},
                          {"to 10 min", 600},
                          {"to 1 h", 3600},
                          {"to 6 h", 21600},
                          {"longer", HUGE_VAL}}};
constexpr Bands kWidths{
    {{"1 CPU", 1}, {"to 8", 8}, {"to 64", 64}, {"to 512", 512}, {"wider", HUGE_VAL}}};

double percentile(const std::vector<double>& sorted, double part) {
  return sorted[static_cast<std::size_t>(std::ceil(part * static_cast<double>(sorted.size()))) - 1];
}

Slowdown summarize(std::string name, std::vector<double> values) {
  if (values.empty()) return {std::move(name)};
  std::ranges::sort(values);
  const auto jobs = static_cast<unsigned>(values.size());
  return {std::move(name), jobs, std::reduce(values.begin(), values.end()) / jobs,
          percentile(values, 0.95), percentile(values, 0.99)};
}

std::vector<Slowdown> by_band(const std::vector<Job>& jobs, const std::vector<double>& slowdowns,
                              const Bands& bands, double (*measure)(const Job&)) {
  std::vector<std::vector<double>> values(bands.size());
  for (std::size_t at = 0; at < jobs.size(); ++at) {
    const auto* band = std::ranges::lower_bound(bands, measure(jobs[at]), {}, &Band::up_to);
    values[band - bands.data()].push_back(slowdowns[at]);
  }
  std::vector<Slowdown> groups;
  for (const Band& band : bands) groups.push_back(summarize(band.name, values[groups.size()]));
  return groups;
}

std::vector<Slowdown> by_user(const std::vector<Job>& jobs, const std::vector<double>& slowdowns) {
  std::map<std::string, std::vector<double>> values;
  for (std::size_t at = 0; at < jobs.size(); ++at) values[jobs[at].user].push_back(slowdowns[at]);
  std::vector<Slowdown> groups;
  groups.reserve(values.size());
  for (auto& [user, own] : values) groups.push_back(summarize(user, std::move(own)));
  std::ranges::stable_sort(groups, std::greater(), &Slowdown::jobs);
  return groups;
}

std::optional<EstimateError> estimate_error(const std::vector<Job>& jobs, const Outcome& outcome) {
  std::vector<double> factors;
  double late = 0;
  for (const auto& [at, estimated_end] : outcome.estimated_ends) {
    const auto response = [&, at = at](Duration end) {
      return std::max(to_seconds(end - jobs[at].submitted), kShortestCounted);
    };
    const double ratio = response(outcome.ended[at]) / response(estimated_end);
    factors.push_back(std::max(ratio, 1 / ratio));
    late += ratio > 1.1 ? 1 : 0;
  }
  if (factors.empty()) return std::nullopt;
  std::ranges::sort(factors);
  const auto count = static_cast<unsigned>(factors.size());
  return EstimateError{count, percentile(factors, 0.5), percentile(factors, 0.9), late / count};
}

}  // namespace

Figures figures_of(const Workload& workload, const Scenario& scenario, const Outcome& outcome) {
  const std::vector<Job>& jobs = workload.jobs;
  Figures figures;
  std::vector<double> slowdowns;
  double cpu_seconds = 0;
  for (const Job& job : jobs) {
    const double response = to_seconds(outcome.ended[slowdowns.size()] - job.submitted);
    slowdowns.push_back(std::max(1.0, response / std::max(to_seconds(job.run), kShortestCounted)));
    figures.mean_response_s += response;
    figures.max_response_s = std::max(figures.max_response_s, response);
    cpu_seconds += to_seconds(job.run) * job.cpus;
  }
  figures.mean_response_s /= static_cast<double>(jobs.size());
  figures.makespan_s = to_seconds(std::ranges::max(outcome.ended) - jobs.front().submitted);
  figures.utilization = cpu_seconds / (figures.makespan_s * scenario.cpus);
  figures.by_length =
      by_band(jobs, slowdowns, kLengths, [](const Job& job) { return to_seconds(job.run); });
  figures.by_width =
      by_band(jobs, slowdowns, kWidths, [](const Job& job) -> double { return job.cpus; });
  figures.by_user = by_user(jobs, slowdowns);
  figures.slowdown = summarize("all", std::move(slowdowns));
  figures.estimate_error = estimate_error(jobs, outcome);
  return figures;
}

}  // namespace psched::sim
