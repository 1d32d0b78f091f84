#include "gang/queue/earmarking.h"

#include <algorithm>
#include <utility>

#include "gang/memory/sizing.h"
#include "gang/moves/resizing.h"
#include "gang/queue/order.h"
#include "gang/state/vacancies.h"

namespace psched::gang {
namespace {

// The launched applications by their expected ends, but with those of `last` after all others.
class Exits {
 public:
  Exits(const State& state, const Account* last)
      : all_(state.applications().by_end()), last_(last), now_(state.now()) {}

  // The next that is `in_the_way`, which the earmark then waits for too.
  const Application* await_next(Earmark& earmark, const auto& in_the_way) {
    for (;; ++next_) {
      if (next_ == all_.end() && last_ != nullptr && !std::exchange(at_last_, true))
        next_ = all_.begin();
      if (next_ == all_.end()) return nullptr;
      if ((next_->second->user == last_) == at_last_ && in_the_way(*next_->second)) break;
    }
    const Application* app = next_++->second;
    // Its time is reported late. Were that taken for none, its like could renew the wait for ever.
    const bool is_unreported = app->in_slices == Duration() && app->started < now_;
    earmark.wait = std::max(earmark.wait, app->expected_left() - Duration(is_unreported ? 1 : 0));
    earmark.certain &= app->runnable() && app->predicted.basis == Prediction::Basis::time_limit;
    return app;
  }

 private:
  const ApplicationTable::ByEnd& all_;
  ApplicationTable::ByEnd::const_iterator next_ = all_.begin();
  const Account* last_;
  Time now_;
  bool at_last_ = false;
};

}  // namespace

Earmark earmark_in(const State& state, const Pool& pool, const Application& app) {
  Earmark earmark{.apid = app.apid(), .pool = pool.name, .used_then = pool.used};
  const Amounts demand = demand_of(state, app);
  Exits exits(state, nullptr);
  const auto is_member = [&](const Application& other) {
    return pool.launched.contains(other.apid());
  };
  while (pool.refuses(earmark.used_then, demand) != nullptr) {
    const Application* other = exits.await_next(earmark, is_member);
    if (other == nullptr) break;
    earmark.used_then -= other->counted;
  }
  earmark.used_then += demand;
  return earmark;
}

std::optional<Earmark> earmark_places(const State& state, const Application& app) {
  Earmark earmark{.apid = app.apid(),
                  .partition = app.shape->options.front().partition,
                  .arena = app.shape->arena,
                  .exclusive = app.request().exclusive};
  // A user who only ever took their own places again would never gain on the others.
  const bool is_owed_more = std::ranges::any_of(state.accounts(), [&](const auto& other) {
    return other.second.launched() > 0 && is_past_weight(other.second, *app.user);
  });
  Exits exits(state, is_owed_more ? app.user : nullptr);
  Vacancies vacancies(state, app, memory_needed(state, app).bytes,
                      reclaimable_cpus(state, app.shape->cpus));
  const auto is_in_the_way = [&](const Application& other) {
    return vacancies.is_in_the_way(other);
  };
  std::optional<Placement> places;
  // A search is dear, so ever more exits pass between two of them.
  for (std::size_t ended = 0, next_search = 0, searches = 0; !places; ++ended) {
    if (ended >= next_search && vacancies.may_suffice()) {
      if ((places = vacancies.place())) break;
      next_search = ended + (std::size_t{1} << (searches++ / 2));
    }
    const Application* other = exits.await_next(earmark, is_in_the_way);
    if (other == nullptr) break;
    vacancies.remove(*other);
  }
  if (!places) places = vacancies.place();
  if (!places) {
    places = vacancies.place_without_reservations();
    earmark.wait = Duration::max();
    earmark.certain = false;
  }
  if (!places) return std::nullopt;
  vacancies.set_aside(*places, earmark);
  return earmark;
}

}  // namespace psched::gang
