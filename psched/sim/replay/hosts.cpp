#include "psched/sim/replay/hosts.h"

#include <array>
#include <queue>
#include <random>

#include "gang/api/scheduler.h"
#include "gang/rotation/rotation.h"
#include "psched/sim/replay/replay.h"

namespace psched::sim {
namespace {

constexpr std::size_t kSpanningJobs = 2;
constexpr int kSlicesSimulated = 2000;

gang::Timetable shared_timetable(const Settings& settings) {
  gang::Scheduler scheduler(hardware_for({.cpus = 1, .cpus_per_node = 1}), settings);
  for (std::uint64_t job = 0; job < kSpanningJobs; ++job) {
    scheduler.post({.apid = Apid{job}, .request = {.parts = {{}}}, .spanning_job = job + 1});
  }
  scheduler.decide({});
  return scheduler.timetable();
}

}  // namespace

double spanning_efficiency(const Cluster& cluster) {
  struct Host {
    gang::Rotation rotation;
    Duration offset{};
  };
  using Due = std::pair<Time, std::size_t>;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> switches;
  std::vector<Host> hosts(cluster.hosts);
  std::mt19937_64 random;  // With its default seed, so that the figure repeats.
  std::uniform_int_distribution<Duration::rep> error(-cluster.clock_error.count(),
                                                     cluster.clock_error.count());
  const gang::Timetable timetable = shared_timetable(cluster.settings);
  const Time start(std::chrono::hours(1) + cluster.clock_error);
  for (Host& host : hosts) {
    host.rotation.follow(timetable);
    host.offset = Duration(error(random));
    switches.emplace(start, switches.size());
  }

  const Duration span = cluster.settings.slice() * kSlicesSimulated;
  std::array<unsigned, kSpanningJobs> running_on{};
  std::array<Time, kSpanningJobs> ready{};
  Duration worked{};
  for (Time now = start; now < start + span;) {
    const std::size_t index = switches.top().second;
    switches.pop();
    Host& host = hosts[index];
    const gang::Switch change =
        host.rotation.advance(now, WallTime(now.time_since_epoch() + host.offset));
    for (const Apid apid : change.freeze) --running_on.at(number(apid));
    for (const Apid apid : change.thaw) {
      ++running_on.at(number(apid));
      ready.at(number(apid)) = now + cluster.switch_cost;
    }
    switches.emplace(host.rotation.next_switch().value_or(Time::max()), index);
    const Time until = std::min(switches.top().first, start + span);
    for (std::size_t job = 0; job < kSpanningJobs; ++job) {
      if (running_on.at(job) == cluster.hosts)
        worked += until - std::clamp(ready.at(job), now, until);
    }
    now = until;
  }
  return to_seconds(worked) / to_seconds(span);
}

}  // namespace psched::sim
