#include "psched/sim/replay/replay.h"

#include <gmock/gmock.h>

#include "psched/sim/experiment/experiment.h"
#include "psched/sim/replay/hosts.h"
#include "swf_line.h"

namespace psched::sim {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;

std::vector<double> endings(const Workload& workload, const Scenario& scenario) {
  std::vector<Run> runs{{.scenario = scenario}};
  run_all(workload, runs, [](double) {});
  std::vector<double> ends;
  for (const Duration end : runs.front().outcome.ended) ends.push_back(to_seconds(end));
  return ends;
}

TEST(Replay, EachPolicyGivesWhatIsWorkedOutByHand) {
  const Workload workload =
      parse_workload(swf_line(1, 0, 100, 1) + swf_line(2, 0, 100, 2) + swf_line(3, 0, 10, 1), "");
  Scenario scenario{
      .policy = Policy::fcfs, .cpus = 2, .cpus_per_node = 2, .costs = {.gang_switch = {}}};
  EXPECT_THAT(endings(workload, scenario), ElementsAre(100, 200, 210));
  scenario.policy = Policy::easy;
  EXPECT_THAT(endings(workload, scenario), ElementsAre(100, 200, 10));
  scenario.policy = Policy::gang;
  // The two take turns until each has had a minute, and then the earlier goes first.
  EXPECT_THAT(endings(workload, scenario),
              testing::Pointwise(testing::DoubleNear(8), {160, 200, 20}));
  scenario.settings.young_seconds = 1000;
  EXPECT_THAT(endings(workload, scenario),
              testing::Pointwise(testing::DoubleNear(0.7), {200, 200, 20}));
  scenario.costs.gang_switch = std::chrono::milliseconds(20);
  EXPECT_NEAR(endings(workload, scenario).at(1), 200 / 0.9, 1);
}

TEST(Replay, AShortJobParksALongOneAndBothPayForTheCopy) {
  const Workload workload = parse_workload(swf_line(1, 0, 5000, 2) + swf_line(2, 1000, 10, 2), "");
  Scenario scenario{.cpus = 2, .cpus_per_node = 2, .costs = {.gang_switch = {}}};
  scenario.memory.give_jobs(1, workload);
  scenario.costs.parked_per_second = 128 * kMiB;
  Workload timed = workload;
  for (Job& job : timed.jobs) job.estimate = job.run;
  const auto parked = testing::Pointwise(testing::DoubleNear(0.5), {5018, 1014});
  scenario.swap_percent = 50;
  EXPECT_THAT(endings(timed, scenario), ElementsAre(5000, 5010));
  scenario.swap_percent = 200;
  EXPECT_THAT(endings(timed, scenario), parked);
  scenario.swap_percent = 0;
  scenario.settings.checkpoint_to_preempt = true;
  EXPECT_THAT(endings(timed, scenario), parked);
}

TEST(Replay, JobsWaitForMemory) {
  const Workload workload = parse_workload(swf_line(1, 0, 50, 2) + swf_line(2, 1, 10, 2), "");
  Scenario scenario{.cpus = 2, .cpus_per_node = 2, .costs = {.gang_switch = {}}};
  scenario.memory.give_jobs(0.25, workload);
  EXPECT_THAT(endings(workload, scenario), testing::Pointwise(testing::DoubleNear(0.5), {60, 21}));
  scenario.memory.give_jobs(1, workload);
  EXPECT_THAT(endings(workload, scenario), ElementsAre(50, 60));
}

TEST(Replay, TheSchedulerDoesNotKnowHowLongAJobWillRun) {
  const auto end_of_second = [](int run_of_first) {
    const std::string trace = swf_line(1, 0, run_of_first, 2) + swf_line(2, 1, 100, 2);
    return endings(parse_workload(trace, ""), {.cpus = 2, .cpus_per_node = 2}).at(1);
  };
  EXPECT_NEAR(end_of_second(2000), end_of_second(2'000'000), 0.001);
}

TEST(Figures, BreakTheSlowdownDown) {
  const Workload workload = parse_workload(swf_line(1, 0, 5000, 2) + swf_line(2, 0, 10, 1), "");
  std::vector<sim::Run> runs{{.scenario = {.policy = Policy::fcfs, .cpus = 2, .cpus_per_node = 2}}};
  run_all(workload, runs, [](double) {});
  const Figures& figures = runs.front().figures;
  const auto means = [](const std::vector<Slowdown>& groups) {
    std::vector<double> all;
    for (const Slowdown& group : groups) {
      if (group.jobs > 0) all.push_back(group.mean);
    }
    return all;
  };
  EXPECT_EQ(figures.slowdown.p99, 501);
  EXPECT_THAT(means(figures.by_length), ElementsAre(501, 1));
  EXPECT_THAT(means(figures.by_width), ElementsAre(501, 1));
  EXPECT_THAT(means(figures.by_user), ElementsAre(251));
}

TEST(Replay, AMalleableJobSoaksUpIdleCpus) {
  Workload workload = parse_workload(swf_line(1, 0, 1000, 2) + swf_line(2, 0, 100, 2), "");
  workload.jobs.front().malleable = true;
  const auto ends =
      endings(workload, {.cpus = 4, .cpus_per_node = 4, .costs = {.resize = {}, .efficiency = 1}});
  EXPECT_THAT(ends, testing::Pointwise(testing::DoubleNear(0.5), {550, 100}));
}

TEST(Replay, ClockErrorCostsItsShareOfTheSlicesThatChangeJobs) {
  EXPECT_EQ(spanning_efficiency({.hosts = 50}), 1);
  // Half the boundaries change the job, and each loses the 20 ms between the furthest clocks.
  EXPECT_NEAR(spanning_efficiency({.hosts = 50, .clock_error = std::chrono::milliseconds(10)}),
              0.95, 0.005);
}

}  // namespace
}  // namespace psched::sim
