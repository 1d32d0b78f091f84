#include "gang/slicing/deferral.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "gang/api/deadline.h"

namespace psched::gang {
namespace {

using Age = Standing::Age;
using Gangs = std::vector<const Application*>;

// Of its owner's time, against a young gang on the same CPUs.
constexpr double kWeightBehindYoung = 1.0 / 16;
// A gang may be spinning until a deferred one answers it. So a few of those have a token turn, and
// the tokens move on after this many times /Gang/YoungSeconds.
constexpr std::ptrdiff_t kTokens = 3;
constexpr int kTokenPeriod = 5;
// Only so many of a user's deferred gangs are looked at, so that a backlog costs nothing.
constexpr std::ptrdiff_t kDeferredExamined = 64;
// A change of age may be noticed this part of it late, which spares many looks at a slow gang.
constexpr int kLateness = 8;

// A batch system runs its jobs against the wall clock, other hosts expect a spanning job in step,
// and a malleable application gives way by shrinking.
bool is_ranked(const State& state, const Application& app) {
  const Posting& posting = app.posting;
  return !state.site().settings().strict_turns && !app.prime && !posting.batch && !app.feeds_gpus &&
         !posting.reservation && !posting.spanning_job && app.request().least_pes == 0 &&
         // Without weights in the kernel, holding it back would mean stopping it.
         (!app.independent || (state.sharing() == Sharing::weighted && !app.unweighted));
}

// Between priorities, their own rule divides the time.
auto rivals_of(const Application& app) {
  return std::pair(app.posting.uid, app.request().priority);
}

class Review {
 public:
  explicit Review(State& state) : state_(state) {}

  std::optional<Time> run() {
    std::vector<Ranked> gangs = gather();
    std::ranges::sort(gangs, {}, [](const Ranked& gang) {
      return std::tuple(rivals_of(*gang.app), gang.age, gang.app->apid());
    });
    for (auto first = gangs.begin(); first != gangs.end();) {
      const auto last = std::find_if(first, gangs.end(), [&](const Ranked& gang) {
        return rivals_of(*gang.app) != rivals_of(*first->app);
      });
      rank({first, last});
      first = last;
    }
    for (const auto& [rivals, deferred] : state_.deferred()) pass_tokens(deferred);
    state_.set_next_in_line(std::move(next_in_line_), std::move(tokens_));
    return next_review_;
  }

  // It has let so many deferred gangs go that those which it did not look at may fit too.
  bool may_release_more() const { return released_ > kDeferredExamined / 4; }

 private:
  struct Ranked {
    const Application* app = nullptr;
    Age age = Age::young;
  };

  std::vector<Ranked> gather() {
    std::vector<Ranked> gangs;
    Gangs idle;
    for (const Application* app : state_.active()) {
      if (app->competes()) {
        gangs.push_back({app, age_of(*app)});
      } else if (!app->moving()) {
        idle.push_back(app);
      }
    }
    for (const Application* app : idle) state_.set_standing(*app, {});
    for (const auto& [rivals, deferred] : state_.deferred()) {
      for (const Application* app : deferred | std::views::take(kDeferredExamined))
        gangs.push_back({app, age_of(*app)});
    }
    // Those further back may have become overdue.
    for (const Apid apid : state_.tokens()) {
      const Application* app = state_.applications().try_find_launched(apid);
      if (app != nullptr && app->standing.deferred &&
          std::ranges::count(gangs, app, &Ranked::app) == 0)
        gangs.push_back({app, age_of(*app)});
    }
    return gangs;
  }

  bool is_overdue(const Application& app) const {
    return state_.now() - app.posting.posted - app.in_slices >= kOverdue;
  }

  // The time in slices at which it leaves each age but the last.
  std::array<Duration, 3> ends_of_ages(const Application& app) const {
    const Duration young = state_.site().settings().young();
    return {app.job->ages_as_one ? Duration() : young, state_.longest_short_time(app), 60 * young};
  }

  Age age_of(const Application& app) const {
    if (!is_ranked(state_, app)) return Age::young;
    const auto ends = ends_of_ages(app);
    const auto age =
        Age(std::ranges::find_if(ends, [&](Duration end) { return app.time_had() < end; }) -
            ends.begin());
    return is_overdue(app) ? std::min(age, Age::middle) : age;
  }

  void review_when_older(const Application& app) {
    // By itself it has nobody to give way to.
    if (app.user->launched() < 2 || !is_ranked(state_, app)) return;
    for (const Duration end : ends_of_ages(app)) {
      if (app.time_had() < end)
        bring_forward(next_review_, state_.now() + std::max(end - app.time_had(), end / kLateness));
    }
  }

  void rank(std::span<const Ranked> rivals) {
    CpuSet young;
    CpuSet ahead;
    unsigned cpus_ahead = 0;
    for (const auto& [app, age] : rivals) {
      // Whatever would defer a nested application may be spinning until that has ended.
      const bool defers = age != Age::young && !app->independent && !app->posting.nested() &&
                          ahead.intersects(app->cpus);
      const bool yields = age != Age::young && young.intersects(app->cpus);
      if (app->standing.deferred && !defers) ++released_;
      state_.set_standing(*app, {.age = age,
                                 .deferred = defers,
                                 .weight = yields ? kWeightBehindYoung : 1,
                                 .overdue = !defers && age == Age::middle && is_overdue(*app),
                                 .cpus_ahead = cpus_ahead});
      defers ? next_in_line_.push_back(app) : review_when_older(*app);
      if (age == Age::young && rivals.back().age != Age::young) young |= app->cpus;
      if (!defers && !app->independent && rivals.back().age != Age::young)
        cpus_ahead = (ahead |= app->cpus).size();
    }
  }

  void pass_tokens(const State::Deferred& all) {
    const Duration period = state_.site().settings().young() * kTokenPeriod;
    const std::int64_t round = state_.now().time_since_epoch() / period;
    bring_forward(next_review_, Time(period * (round + 1)));
    auto holder = std::next(all.begin(), round * kTokens % std::ssize(all));
    for (auto left = std::min(kTokens, std::ssize(all)); left > 0; --left) {
      tokens_.push_back((*holder)->apid());
      if (++holder == all.end()) holder = all.begin();
    }
  }

  State& state_;
  std::ptrdiff_t released_ = 0;
  std::vector<Apid> tokens_;
  Gangs next_in_line_;
  std::optional<Time> next_review_;
};

}  // namespace

std::optional<Time> rank_gangs(State& state) {
  for (;;) {
    Review review(state);
    const std::optional<Time> next_review = review.run();
    if (!review.may_release_more()) return next_review;
  }
}

CpuSet cpus_ahead_of(const State& state, const Application& app) {
  CpuSet cpus;
  for (const Application* other : state.active()) {
    if (rivals_of(*other) == rivals_of(app) && other->competes() && !other->independent &&
        State::GoesBefore()(other, &app)) {
      cpus |= other->cpus;
    }
  }
  return cpus;
}

}  // namespace psched::gang
