#include "gang/queue/admission.h"

#include <algorithm>
#include <utility>

#include "gang/memory/growth.h"
#include "gang/memory/sizing.h"
#include "gang/queue/earmarking.h"
#include "gang/queue/order.h"
#include "gang/queue/preemption.h"
#include "gang/queue/room_search.h"
#include "gang/state/memory_pool.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

using Basis = Prediction::Basis;

bool surely_ends_in_time(const Prediction& predicted, const Earmark& earmark) {
  return earmark.certain && predicted.basis == Basis::time_limit && predicted.time <= earmark.wait;
}

// A few may try of which nothing is known, or a command of a moment could wait for hours.
bool may_overtake(const State& state, const Prediction& predicted, const Earmark& earmark) {
  if (surely_ends_in_time(predicted, earmark)) return true;
  // Wrong predictions could renew the wait for ever.
  if (state.now() - earmark.since >= std::chrono::weeks(1)) return false;
  const std::optional<int>& most = state.site().settings().overtakes;
  const int so_far = state.applications().find(earmark.apid).overtaken;
  const bool ends_in_time = predicted.time <= earmark.wait;
  if (ends_in_time && !most) return true;
  const bool has_a_chance = ends_in_time || (predicted.basis == Basis::guess && !earmark.certain);
  return has_a_chance && so_far < most.value_or(Settings::kUsualOvertakes);
}

// The fit probe has told a batch system to hold back. An earmark may be waiting for the parent of a
// nested application, which may in turn be waiting for that.
bool may_overtake(const State& state, const Application& app, const Earmark& earmark) {
  if (app.posting.nested()) return true;
  if (app.posting.batch || is_past_weight(*app.user, *state.applications().find(earmark.apid).user))
    return surely_ends_in_time(app.predicted, earmark);
  return may_overtake(state, app.predicted, earmark);
}

struct Found {
  Placement placement;
  bool overtakes = false;
  bool preempts = false;
};

std::optional<Found> find_places(RoomSearch& search, const State& state, const Application& app,
                                 Earmarks ahead) {
  const auto has_places = [](const Earmark& earmark) { return earmark.pool.empty(); };
  if (app.posting.reservation || std::ranges::none_of(ahead, has_places)) ahead = {};
  const Attempt usual = ahead.empty() ? Attempt::anywhere : Attempt::beside_earmarks;
  if (auto places = search.attempt(app, usual, ahead)) return Found{std::move(*places)};

  const bool overtakes = std::ranges::all_of(ahead, [&](const Earmark& earmark) {
    return !has_places(earmark) || may_overtake(state, app, earmark);
  });
  if (auto places = overtakes ? search.attempt(app, Attempt::anywhere, {}) : std::nullopt)
    return Found{std::move(*places), /*overtakes=*/true};
  const auto is_overdue = [&](const Earmark& each) { return each.is_overdue(state.now()); };
  if (!search.preemption().is_open_to(app.rank(), *app.user) ||
      std::ranges::any_of(ahead, is_overdue))
    return std::nullopt;
  auto places = search.attempt(app, Attempt::preempting, ahead);
  if (!places) return std::nullopt;
  return Found{.placement = std::move(*places), .preempts = true};
}

// One walk down the posted list. It makes the earmarks anew.
class Pass {
 public:
  explicit Pass(State& state) : state_(state), search_(state) { measure_room(); }

  bool run() {
    // A search costs in proportion to the machine, so this bounds a pass at a few milliseconds.
    constexpr unsigned kCpusSearched = 1U << 16;
    const unsigned most_searches = std::max(8U, kCpusSearched / state_.machine().cpus().size());
    QueueWalk walk(state_);
    const Application* app = nullptr;
    while (search_.searches() < most_searches && !awaits_next_task_ &&
           (app = walk.next([&](const auto& entry) { return worth_trying(entry); })) != nullptr) {
      try_to_launch(*app);
    }
    state_.set_earmarks(std::move(earmarks_));
    return app == nullptr;
  }

 private:
  // The most that could fit into some room.
  struct Largest {
    unsigned cpus = 0;
    Bytes memory = 0;

    static Largest in(const Room& room) { return {room.cpus.size(), room.memory.total}; }
    bool covers(const Line::Entry& entry) const {
      return entry.cpus <= cpus && entry.memory <= memory;
    }
  };

  // After a launch or a new earmark.
  void measure_room() {
    anywhere_ = Largest::in(open_room(state_, {}));
    beside_earmarks_ =
        partitions_earmarked_ == 0 ? anywhere_ : Largest::in(open_room(state_, earmarks_));
  }

  // Turns down most of a long list by size alone.
  bool worth_trying(const Line::Entry& entry) const {
    return entry.eligible && may_get_room(entry) && !entry.is_metered() &&
           (entry.sizes == nullptr || entry.sizes != too_large_);
  }

  bool may_get_room(const Line::Entry& entry) const {
    if (entry.special || partitions_earmarked_ < state_.site().partitions().size() ||
        beside_earmarks_.covers(entry)) {
      return true;
    }
    if (entry.memory > anywhere_.memory) return false;
    const auto gives_way = [&](const Earmark& earmark) {
      return !earmark.pool.empty() || may_overtake(state_, entry.predicted, earmark);
    };
    return (anywhere_.covers(entry) && std::ranges::all_of(earmarks_, gives_way)) ||
           search_.preemption().is_open_to(entry.rank, *entry.user);
  }

  void try_to_launch(const Application& app) {
    const Bytes needed = memory_needed(state_, app).bytes;
    const bool is_owed = has_first_call(state_, app, needed) != nullptr;
    if (!app.is_in_array() &&
        (is_owed || needed > std::max(app.shape->memory, free_memory_for(state_, app))))
      too_large_ = app.is_bounded() ? nullptr : app.command_sizes.get();
    if (is_owed) return;
    if (const auto obstacle = obstacle_to(state_, app, earmarks_)) return earmark(*obstacle, app);
    std::optional<Found> found = find_places(search_, state_, app, earmarks_);
    if (!found) return earmark(app);
    for (Earmark& earmark : earmarks_) {
      const bool overtakes = earmark.pool.empty() ? found->overtakes : take_from(earmark, app);
      if (overtakes && !surely_ends_in_time(app.predicted, earmark) &&
          (app.predicted.time > earmark.wait || state_.site().settings().overtakes)) {
        state_.count_overtaking(state_.applications().find(earmark.apid));
      }
    }
    Victims victims = found->preempts ? search_.preemption().victims(app) : Victims();
    state_.launch(app, std::move(found->placement), first_footprint(state_, app));
    preempt_for(state_, app, std::move(victims));
    search_.on_launched();
    awaits_next_task_ = app.is_in_array();
    measure_room();
  }

  // Returns whether it takes more than the earmark leaves of its pool.
  bool take_from(Earmark& earmark, const Application& app) const {
    const Amounts demand = demand_of(state_, app);
    for (const auto& pool : app.pools) {
      if (pool->name != earmark.pool) continue;
      if (pool->refuses(earmark.used_then, demand) != nullptr) return true;
      earmark.used_then += demand;
    }
    return false;
  }

  // Nothing can pass an application that needs a sliced resource, or only one of a held one.
  void earmark(const Obstacle& obstacle, const Application& app) {
    const Resource resource = obstacle.limit->resource;
    if (use_of(resource) == Use::held && demand_of(state_, app)[resource] > 1 &&
        std::ranges::count(earmarks_, obstacle.pool->name, &Earmark::pool) == 0) {
      add(earmark_in(state_, *obstacle.pool, app));
    }
  }

  void earmark(const Application& app) {
    const Shape& shape = *app.shape;
    const auto is_there = [&](const Earmark& other) { return other.is_in(shape.arena); };
    if (app.posting.reservation || shape.failed(Attempt::earmarking, state_.room_epoch()) ||
        std::ranges::any_of(earmarks_, is_there)) {
      return;
    }
    std::optional<Earmark> made = earmark_places(state_, app);
    if (!made) return shape.note_failure(Attempt::earmarking, state_.room_epoch());
    partitions_earmarked_ += made->is_partitions() ? 1 : 0;
    add(std::move(*made));
    measure_room();
  }

  void add(Earmark made) {
    const auto own = std::ranges::find(state_.earmarks(), made.apid, &Earmark::apid);
    made.since = own != state_.earmarks().end() ? own->since : state_.now();
    // It stays where it is until room comes free, so that the fit probe's answers hold until then.
    if (own != state_.earmarks().end() && own->pool == made.pool &&
        own->room_epoch == state_.room_epoch()) {
      made.cpus = own->cpus;
      if (total_of(own->memory) == total_of(made.memory)) made.memory = own->memory;
    }
    const auto last = std::ranges::find_if(state_.earmarks(), [&](const Earmark& other) {
      return other.pool == made.pool && other.arena == made.arena;
    });
    // What did not fit beside the last earmark may fit beside this one.
    if (last != state_.earmarks().end() && !last->keeps_the_same(made)) state_.start_room_epoch();
    made.room_epoch = state_.room_epoch();
    earmarks_.push_back(std::move(made));
  }

  State& state_;
  RoomSearch search_;
  std::vector<Earmark> earmarks_;  // Of the applications ahead of the one that is being tried.
  std::size_t partitions_earmarked_ = 0;
  // An array's tasks are posted one at a time, and its next may go before the rest of the list.
  bool awaits_next_task_ = false;
  const SizeHistory* too_large_ = nullptr;  // The kind of a loop for which there is no memory now.
  Largest anywhere_;
  Largest beside_earmarks_;
};

}  // namespace

bool admit(State& state) {
  if (state.posted().eligible() > 0) return Pass(state).run();
  state.set_earmarks({});
  return true;
}

std::optional<Obstacle> obstacle_to(const State& state, const Application& app, Earmarks ahead) {
  const Amounts demand = demand_of(state, app);
  for (const auto& pool : app.pools) {
    const Limit* limit = pool->refuses(demand);
    if (limit != nullptr && !(app.prime && use_of(limit->resource) == Use::sliced))
      return Obstacle{pool.get(), limit};
  }
  for (const Earmark& earmark : ahead) {
    for (const auto& pool : app.pools) {
      if (earmark.pool.empty() || pool->name != earmark.pool) continue;
      const Limit* limit = pool->refuses(earmark.used_then, demand);
      if (limit != nullptr && !may_overtake(state, app, earmark))
        return Obstacle{pool.get(), limit, &earmark};
    }
  }
  return std::nullopt;
}

std::vector<Earmark> earmarks_ahead_of(const State& state, const Application& app) {
  std::vector<Earmark> ahead;
  std::ranges::copy_if(state.earmarks(), back_inserter(ahead), [&](const Earmark& earmark) {
    return position_of(state, state.applications().find(earmark.apid)) < position_of(state, app);
  });
  return ahead;
}

std::optional<Places> would_admit(const State& state, const Application& app) {
  const std::vector<Earmark> ahead = earmarks_ahead_of(state, app);
  if (has_first_call(state, app, memory_needed(state, app).bytes) != nullptr ||
      obstacle_to(state, app, ahead)) {
    return std::nullopt;
  }
  RoomSearch search(state);
  std::optional<Found> found = find_places(search, state, app, ahead);
  if (!found) return std::nullopt;
  return std::move(found->placement.places);
}

}  // namespace psched::gang
