#include "psched/sim/experiment/experiment.h"

#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <future>

#include "config/error.h"
#include "config/parameters.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::sim {
namespace {

std::vector<Run> multiply(const std::vector<Run>& runs, const std::string& sweep) {
  const std::size_t equals = sweep.find('=');
  if (equals == std::string::npos || equals + 1 == sweep.size()) {
    throw UsageError("--sweep {} has no values; write it as in /Gang/SliceMs=50,200",
                     excerpt(sweep));
  }
  std::vector<Run> product;
  for (const Run& run : runs) {
    for (const std::string_view value : split(std::string_view(sweep).substr(equals + 1), ',')) {
      Run& variant = product.emplace_back(run);
      variant.swept.push_back(sweep.substr(0, equals + 1).append(value));
      try {
        assign_parameter(variant.scenario.settings, variant.swept.back());
      } catch (const Error& error) {
        throw UsageError("--sweep: {}", error.what());
      }
    }
  }
  return product;
}

}  // namespace

std::string Run::label() const {
  std::string text(name_of(scenario.policy));
  for (const std::string& assignment : swept) {
    text += " " + assignment.substr(assignment.rfind('/', assignment.find('=')) + 1);
  }
  return text;
}

std::vector<Run> plan_runs(const Scenario& base, const std::vector<Policy>& policies,
                           const std::vector<std::string>& sweeps) {
  if (!sweeps.empty() && std::ranges::count(policies, Policy::gang) == 0) {
    throw UsageError("--sweep changes only the gang policy; add it to --policy");
  }
  std::vector<Run> runs;
  for (const Policy policy : policies) {
    std::vector<Run> variants{{.scenario = base}};
    variants.front().scenario.policy = policy;
    for (const std::string& sweep : sweeps) {
      if (policy == Policy::gang) variants = multiply(variants, sweep);
    }
    runs.insert(runs.end(), variants.begin(), variants.end());
  }
  return runs;
}

void run_all(const Workload& workload, std::vector<Run>& runs,
             const std::function<void(double done)>& show) {
  constexpr auto kShowEvery = std::chrono::milliseconds(250);
  Progress progress = 0;
  std::future<void> finished = std::async(std::launch::async, [&] {
    tbb::parallel_for_each(runs, [&](Run& run) {
      const auto replay = run.scenario.policy == Policy::gang ? replay_gang : replay_batch;
      run.outcome = replay(workload, run.scenario, progress);
      run.figures = figures_of(workload, run.scenario, run.outcome);
    });
  });
  while (finished.wait_for(kShowEvery) == std::future_status::timeout) {
    show(static_cast<double>(progress) / static_cast<double>(workload.jobs.size() * runs.size()));
  }
  finished.get();
}

}  // namespace psched::sim
