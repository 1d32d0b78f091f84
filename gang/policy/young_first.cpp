#include "gang/policy/young_first.h"

#include <algorithm>
#include <array>
#include <utility>

#include "gang/api/deadline.h"

namespace psched::gang {
namespace {

// All as multiples of /Gang/YoungSeconds.
constexpr std::array kSteps{1, 10, 60};
constexpr int kWaitBeforeRelief = 60;
constexpr int kReliefLength = 5;

// The seniority that keeps a gang out of the last step: that of twelve hours.
constexpr double kSenior = 2.5;

// A step may be noticed this part of it late, which spares many looks at a gang that runs slowly.
constexpr int kLateness = 8;

// A batch system runs its jobs against the wall clock, other hosts expect a spanning job in step,
// and a malleable application gives way by shrinking. Under a factor, deferred gangs would come to
// hold all the slots.
bool is_ranked(const State& state, const Application& app) {
  const Posting& posting = app.posting;
  return !state.site().partition_of(*app.cpus.begin()).has_factor() && !app.prime &&
         !posting.batch && !posting.reservation && !posting.spanning_job &&
         app.request().least_pes == 0 &&
         // Without weights in the kernel, holding it back would mean stopping it.
         (!app.independent || state.sharing() == Sharing::weighted);
}

// The time in slices at which a gang leaves the step. A narrow one is in few others' way, so the
// last step ends no sooner than it has had as much CPU time as one of the usual width.
Duration end_of_step(const State& state, const Application& app, unsigned step) {
  constexpr double kUsualWidth = 1.0 / 8;  // Of the machine.
  const Duration end = state.site().settings().young() * kSteps.at(step);
  if (step + 1 < kSteps.size()) return end;
  const double narrowness = kUsualWidth * state.machine().cpus().size() / app.cpus.size();
  return std::chrono::round<Duration>(end * std::max(1.0, narrowness));
}

Time relief_due(const State& state, const Application& app) {
  return app.deferred_since.value_or(state.now()) +
         state.site().settings().young() * kWaitBeforeRelief;
}

bool competes(const Application& app) { return app.runnable() && !app.asleep; }

// An independent gang leaves what it does not use to others, so it need not keep them away.
bool defers_others(const Application& app) {
  return competes(app) && !app.independent && !app.standing.deferred;
}

// Between priorities, their own rule divides the time.
bool are_rivals(const Application& one, const Application& other) {
  return one.user == other.user && one.request().priority == other.request().priority;
}

// The CPUs that each set of rivals has been given so far.
class Claims {
 public:
  struct Taken {
    const Application* first = nullptr;
    CpuSet cpus;
    unsigned count = 0;
    bool any_young = false;
  };

  Taken& of(const Application& app) {
    std::vector<Taken>& own = by_user_[app.user];
    const auto found =
        std::ranges::find_if(own, [&](const Taken& each) { return are_rivals(*each.first, app); });
    return found != own.end() ? *found : own.emplace_back(Taken{&app});
  }

 private:
  std::unordered_map<const UserTotals*, std::vector<Taken>> by_user_;
};

}  // namespace

void YoungFirst::review(State& state) {
  next_review_.reset();
  grant_relief(state);
  std::array<std::vector<const Application*>, kSteps.size() + 1> by_step;
  for (const Application* app : state.launched()) {
    if (competes(*app)) {
      by_step.at(step_of(state, *app)).push_back(app);
    } else if (!app->moving()) {
      state.set_standing(*app, {});
    }
  }

  const bool all_young = std::all_of(by_step.begin() + 1, by_step.end(),
                                     [](const auto& gangs) { return gangs.empty(); });
  Claims claims;
  std::vector<const Application*> deferred;
  for (unsigned step = 0; step < by_step.size(); ++step) {
    for (const Application* app : by_step.at(step)) {
      Standing standing{.step = step};
      if (!all_young) {
        Claims::Taken& taken = claims.of(*app);
        taken.any_young |= step == 0;
        standing.behind_young = step > 0 && taken.any_young;
        if (!app->independent) {
          // Whatever would defer a nested one may be spinning until that has ended.
          standing.deferred =
              step > 0 && !app->posting.nested() && taken.cpus.intersects(app->cpus);
          standing.cpus_ahead = taken.count;
          if (!standing.deferred) taken.count = (taken.cpus |= app->cpus).size();
        }
      }
      state.set_standing(*app, standing);
      if (!standing.deferred) continue;
      deferred.push_back(app);
      bring_forward(next_review_, std::max({state.now(), relief_due(state, *app),
                                            reliefs_[app->posting.uid].next}));
    }
  }
  state.set_deferred(std::move(deferred));
}

void YoungFirst::grant_relief(const State& state) {
  const Duration unit = state.site().settings().young();
  const Time now = state.now();
  std::erase_if(reliefs_, [&](const auto& each) { return each.second.next <= now; });
  std::vector<const Application*> overdue;
  std::ranges::copy_if(state.deferred(), back_inserter(overdue), [&](const Application* app) {
    return relief_due(state, *app) <= now && !reliefs_.contains(app->posting.uid);
  });
  std::ranges::stable_sort(overdue, {}, &Application::deferred_since);
  for (const Application* app : overdue) {
    reliefs_.try_emplace(app->posting.uid, Relief{app->apid(), now + unit * kReliefLength,
                                                  now + unit * kWaitBeforeRelief});
  }
}

unsigned YoungFirst::step_of(const State& state, const Application& app) {
  if (!is_ranked(state, app)) return 0;
  if (const auto relief = reliefs_.find(app.posting.uid); relief != reliefs_.end() &&
                                                          relief->second.apid == app.apid() &&
                                                          state.now() < relief->second.until) {
    bring_forward(next_review_, relief->second.until);
    return 0;
  }
  const bool in_flood = app.sweep && app.sweep->floods();
  const Duration had = in_flood ? app.sweep->time() : app.in_slices - app.in_slices_at_waking;
  unsigned step = in_flood ? 1 : 0;
  for (; step < kSteps.size(); ++step) {
    const Duration end = end_of_step(state, app, step);
    if (had >= end) continue;
    // By itself it has nobody to give way to.
    if (app.user->launched > 1)
      bring_forward(next_review_, state.now() + std::max(end - had, end / kLateness));
    break;
  }
  // Other users have taken their part for long, and what its owner's younger gangs leave is little.
  return step == kSteps.size() && app.seniority >= kSenior ? step - 1 : step;
}

CpuSet cpus_ahead_of(const State& state, const Application& app) {
  const auto rank = [](const Application& each) {
    return std::pair(each.standing.step, each.apid());
  };
  CpuSet cpus;
  for (const Application* other : state.launched()) {
    if (are_rivals(*other, app) && defers_others(*other) && rank(*other) < rank(app))
      cpus |= other->cpus;
  }
  return cpus;
}

}  // namespace psched::gang
