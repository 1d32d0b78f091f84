#include "gang/slicing/sharing.h"

#include <algorithm>
#include <cmath>

#include "gang/slicing/turns.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

// A coupled gang stands still whenever any of its CPUs is taken from it. Up to this much of the
// time that costs it less than a turn for the others would.
constexpr double kMostLoadBesideGang = 0.4;

// With less, it seldom has to wait for a CPU or keeps another waiting.
constexpr double kLeastLoadToFloat = 0.1;

bool has_load(const Application* app) {
  return app->activity && app->activity->load >= kLeastLoadToFloat;
}

// Loads are reported in coarse steps, so one that is near a whole CPU counts as that.
double demand_of(const Application& app) {
  constexpr double kSteadyLoad = 0.75;
  return app.load() < kSteadyLoad ? app.load() : 1;
}

CpuSet in_several(Applications gangs) {
  CpuSet seen;
  CpuSet several;
  for (const Application* app : gangs) {
    if (several.includes(app->cpus)) continue;
    if (seen.intersects(app->cpus)) several |= app->cpus & seen;
    seen |= app->cpus;
  }
  return several;
}

// Whether it asked for its CPUs by more than their number and their nodes.
bool chose_its_cpus(const Application& app) {
  const Request& request = app.request();
  const auto limits_threads = [](const Part& part) { return part.threads_per_core > 0; };
  return request.pinned() || request.msp || request.specialized_cpus > 0 || request.least_pes > 0 ||
         app.posting.reservation || std::ranges::any_of(request.parts, limits_threads);
}

}  // namespace

LaneSharing::LaneSharing(const State& state, Applications gangs)
    : state_(state), beside_sleepers_(state.site().settings().run_beside_sleepers) {
  // Where waiting gangs may be paged out, those that run together must still fit into memory.
  if (state.memory().oversubscribed()) rules_.memory_limit = state.site().summary().memory.total;
  crowded_ = in_several(gangs);
  if (state.sharing() == Sharing::none) return;

  std::vector<const Application*> awake;
  std::ranges::remove_copy_if(gangs, back_inserter(awake), &Application::asleep);
  std::vector<const Application*> independent;
  std::ranges::partition_copy(awake, back_inserter(independent), back_inserter(coupled_),
                              &Application::independent);
  std::vector<const Application*> loaded;
  std::ranges::copy_if(gangs, back_inserter(loaded), has_load);
  loaded_ = in_several(loaded);
  const CpuSet wanted = awake.size() == gangs.size() ? crowded_ : in_several(awake);
  std::erase_if(awake, [&](const Application* app) { return !wanted.intersects(app->cpus); });
  weigh(awake);
  if (!rules_.shares_cpus || rules_.memory_limit || coupled_.empty()) return;

  std::erase_if(independent, [&](const Application* app) { return !weights_.contains(app); });
  if (state.sharing() == Sharing::weighted) {
    exempt_light_gangs(std::move(independent));
  } else {
    // Once stopped, they could not use what a gang leaves.
    exempt_.insert(independent.begin(), independent.end());
  }
}

// Without weights in the kernel, only turns can give unequal shares.
void LaneSharing::weigh(Applications gangs) {
  const std::vector<double> weights = gang::weights(gangs);
  for (std::size_t at = 0; at < gangs.size(); ++at) weights_[gangs[at]] = weights.at(at);
  rules_.shares_cpus = state_.sharing() == Sharing::weighted ||
                       std::ranges::all_of(weights, [](double weight) { return weight == 1; });
}

// The lightest first, for as long as every coupled gang on their CPUs can bear them.
void LaneSharing::exempt_light_gangs(std::vector<const Application*> candidates) {
  if (!beside_sleepers_) return;
  std::erase_if(candidates, [](const Application* app) {
    return !app->activity || app->activity->load > kMostLoadBesideGang;
  });
  const auto load = [](const Application* app) { return app->activity.value().load; };
  std::ranges::stable_sort(candidates, {}, load);
  std::vector<double> borne(coupled_.size());
  for (const Application* app : candidates) {
    std::vector<double> with_it = borne;
    for (std::size_t at = 0; at < coupled_.size(); ++at) {
      if (!coupled_[at]->cpus.intersects(app->cpus)) continue;
      with_it[at] +=
          load(app) * std::max(1.0, priority_factor(*coupled_[at]) / priority_factor(*app));
    }
    if (std::ranges::max(with_it) > kMostLoadBesideGang) continue;
    borne = std::move(with_it);
    exempt_.insert(app);
  }
}

void LaneSharing::describe(const Application& app, Timetable::Gang& gang) const {
  const bool runnable = app.runnable();
  const Activity activity = app.activity.value_or(Activity{});
  gang.exempt = runnable && exempt(app);
  gang.asleep = runnable && sleeps(app);
  gang.independent = rules_.lets_share(app);
  gang.weight = weight_of(app);
  gang.demand = demand_of(app);
  gang.crowded = runnable && crowded_.intersects(app.cpus);
  gang.pool = gang.crowded && gang.independent ? pool_of(app) : CpuSet();
  // One that is paged out would have to come in for every moment that it is left.
  gang.may_fill = state_.sharing() == Sharing::weighted && !rules_.memory_limit && !app.unweighted;
  // A filler gives way only to gangs that are in the same tree of weights.
  gang.busy = (activity.busy && !gang.independent) || state_.lacks_weight(app);
  gang.slow_to_freeze = activity.slow_to_freeze;
}

// The kernel spreads a group's weight over the CPUs that it is using.
unsigned LaneSharing::weight_of(const Application& app) const {
  const auto found = weights_.find(&app);
  if (found == weights_.end()) return kUsualWeight;
  const double width = app.cpus.size();
  const double used = app.activity ? std::clamp(std::round(app.activity->load), 1.0, width) : width;
  return static_cast<unsigned>(std::ceil(kUsualWeight * found->second * used));
}

// Bound to one CPU each, gangs wait for one another there while the next CPU idles, and no move is
// quick enough to prevent that. So the kernel balances them, within their nodes.
CpuSet LaneSharing::pool_of(const Application& app) const {
  const bool keeps_to_width = has_load(&app) && app.activity.value().load < app.cpus.size() + 0.5;
  if (!keeps_to_width || !loaded_.intersects(app.cpus) || chose_its_cpus(app)) return {};
  const Machine& machine = state_.machine();
  CpuSet pool = machine.whole_nodes(app.cpus) & machine.cpus_near(numa_of(app.places)) &
                permitted_cpus(state_, app.posting);
  pool -= state_.cpus().exclusive();
  if (app.posting.confined) pool &= *app.posting.confined;
  for (const Application* gang : coupled_) {
    // It takes turns only with those on its own CPUs.
    if (!gang->cpus.intersects(app.cpus)) pool -= gang->cpus;
  }
  return app.places.size() == 1 && app.cpus.includes(pool) ? CpuSet() : pool | app.cpus;
}

}  // namespace psched::gang
