#include "gang/explain/estimates.h"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <vector>

#include "config/spelling.h"
#include "gang/queue/order.h"

namespace psched::gang {
namespace {

// By launched application: how fast its --time runs down, from 0 to 1.
class Paces {
 public:
  Paces(const State& state, const Timetable& timetable) {
    for (const Timetable::Lane& lane : timetable.lanes) add_turns(lane);
    if (std::ranges::none_of(state.launched(), &Application::independent)) return;
    loads_.resize(state.machine().cpu_limit());
    for (const Application* app : state.launched()) {
      const double load = app->load() / app->cpus.size();
      for (const Cpu cpu : app->cpu_use.busy) loads_[cpu] += load;
    }
  }

  double of(const Application& app) const {
    if (!app.runnable()) return 0;
    if (app.asleep || app.feeds_gpus) return 1;
    if (!app.independent) {
      const auto found = turns_.find(app.apid());
      return found == turns_.end() ? 0 : found->second;
    }
    double most = 1;
    for (const Cpu cpu : app.cpus) most = std::max(most, loads_[cpu]);
    return 1 / most;
  }

 private:
  void add_turns(const Timetable::Lane& lane) {
    Duration rotation{};
    for (const Timetable::Party& party : lane.parties) rotation += party.slice;
    for (const Timetable::Party& party : lane.parties) {
      for (const Apid apid : party.gangs)
        turns_[apid] += to_seconds(party.slice) / to_seconds(rotation);
    }
  }

  std::unordered_map<Apid, double> turns_;
  std::vector<double> loads_;  // By CPU.
};

// Applications that run, and behind them others that wait for the same CPUs, or the same GPUs.
class Queue {
 public:
  void add_running(const Application& app, double width, double pace) {
    cpus_ += width;
    speed_ += width * pace;
    const std::optional<Duration> left = app.time_left();
    if (left) soonest_end_ = std::min(soonest_end_, to_seconds(*left) / pace);
    add_work(app, width);
    running_work_ = work_;
  }

  // It starts no sooner than `earliest` seconds from now.
  Estimate add_waiting(const Application& app, double width, Time now, double earliest = 0) {
    Estimate estimate;
    if (known_ && speed_ > 0) {
      // A narrow one need not wait for all that runs.
      const double for_running = running_work_ / speed_ * std::min(1.0, width / cpus_);
      const double start =
          std::max({earliest, soonest_end_, for_running}) + (work_ - running_work_) / speed_;
      estimate.start = after(now, start);
      if (const auto left = app.time_left())
        estimate.finish = after(now, start + to_seconds(*left) * cpus_ / speed_);
    }
    add_work(app, width);
    return estimate;
  }

  static std::optional<Time> after(Time now, double seconds) {
    constexpr double kLongest = 10 * 365 * 24 * 3600.0;
    if (seconds > kLongest) return std::nullopt;
    return now + span_of(seconds);
  }

 private:
  void add_work(const Application& app, double width) {
    const std::optional<Duration> left = app.time_left();
    known_ &= left.has_value();
    work_ += to_seconds(left.value_or(Duration{})) * width;
  }

  double cpus_ = 0;
  double speed_ = 0;  // In CPU seconds a second.
  double soonest_end_ = std::numeric_limits<double>::max();
  double running_work_ = 0;
  double work_ = 0;
  bool known_ = true;
};

}  // namespace

void estimate_all(const State& state, const Timetable& timetable,
                  const std::function<void(Apid, const Estimate&)>& take) {
  const auto has_time = [](const Application* app) { return app->request().time.has_value(); };
  if (std::ranges::none_of(state.launched(), has_time)) return;
  const Time now = state.now();
  const auto offer = [&](const Application& app, const Estimate& estimate) {
    if (estimate.start || estimate.finish) take(app.apid(), estimate);
  };

  const Paces paces(state, timetable);
  const auto gpus_of = [](const Application* app) {
    return static_cast<double>(app->demand[Resource::gpus]);
  };
  Queue machine;
  Queue gpus;
  std::unordered_map<const Account*, Queue> by_user;
  for (const Application* app : state.launched()) {
    const double pace = paces.of(*app);
    if (app->standing.deferred || pace == 0) continue;
    if (const auto left = app->time_left())
      offer(*app, {.finish = Queue::after(now, to_seconds(*left) / pace)});
    machine.add_running(*app, app->cpus.size(), pace);
    if (gpus_of(app) > 0) gpus.add_running(*app, gpus_of(app), pace);
    if (!app->asleep) by_user[app->user].add_running(*app, app->cpus.size(), pace);
  }
  for (const auto& [rivals, deferred] : state.deferred()) {
    for (const Application* app : deferred)
      offer(*app, by_user[app->user].add_waiting(*app, app->cpus.size(), now));
  }

  double earliest = 0;
  double earliest_gpus = 0;
  for (const Earmark& earmark : state.earmarks()) {
    double& wait = earmark.is_partitions() ? earliest : earliest_gpus;
    if (earmark.certain && earmark.pool.empty()) wait = std::max(wait, to_seconds(earmark.wait));
  }
  QueueWalk walk(state);
  while (const Application* app = walk.next([](const auto& entry) { return entry.eligible; })) {
    if (app->posting.reservation) continue;
    if (gpus_of(app) > 0) {
      offer(*app, gpus.add_waiting(*app, gpus_of(app), now, earliest_gpus));
    } else if (app->job->is_full()) {
      offer(*app, by_user[app->user].add_waiting(*app, app->shape->cpus, now));
    } else {
      offer(*app, machine.add_waiting(*app, app->shape->cpus, now, earliest));
    }
  }
}

std::string describe_wait(const Estimate& estimate, Time now) {
  const auto from_now = [now](Time when) {
    using std::chrono::seconds;
    return format_duration(std::max(std::chrono::round<seconds>(when - now), seconds(1)));
  };
  if (!estimate.start) return "";
  return fmt::format("estimated start in {}{}", from_now(*estimate.start),
                     estimate.finish ? ", finish in " + from_now(*estimate.finish) : "");
}

}  // namespace psched::gang
