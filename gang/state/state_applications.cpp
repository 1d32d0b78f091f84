// State's operations on one application. Those on its memory are in state_memory.cpp, and those on
// its GPUs in state_gpus.cpp.
#include <algorithm>
#include <array>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "gang/api/deadline.h"
#include "gang/state/state.h"

namespace psched::gang {
namespace {

// The width of a malleable application changes, so no other is like it.
void join_its_kind(Application& app, const auto& find) {
  const Posting& posting = app.posting;
  if (posting.program.empty() || posting.request.least_pes > 0) return;
  app.command_sizes = find({posting.program, posting.request.width(), posting.subject});
  app.program_sizes = find({posting.program, posting.request.width(), std::nullopt});
}

// Under a tenth of one CPU, for five seconds. Returns whether that has changed.
bool test_idleness(Application& app, Duration cpu_time) {
  constexpr Duration kSpan = std::chrono::seconds(5);
  app.cpu_time_in_test += cpu_time;
  const bool has_worked = app.cpu_time_in_test >= kSpan / 10;
  if (!has_worked && app.in_slices - app.idle_test_began < kSpan) return false;
  app.idle_test_began = app.in_slices;
  app.cpu_time_in_test = {};
  return std::exchange(app.idle, !has_worked) != !has_worked;
}

// One that has not been measured yet starts as the kernel alone would start it.
bool needs_turns(const Application& app) {
  const Coupling asked = app.posting.coupling;
  if (asked != Coupling::measured) return asked == Coupling::coupled;
  // What it is coupled with is on other hosts, where we cannot see it.
  return app.posting.spanning_job || (app.activity && app.activity->coupled);
}

// An idle holder takes turns, or asking for a GPU would be a way out of them.
bool feeds_gpus(const Application& app, const Settings& settings) {
  const bool is_wanted = !app.gpus.idle || app.gpus.parking != GpuParking::no;
  return !app.gpus.ids.empty() && is_wanted && !settings.strict_turns &&
         app.posting.coupling != Coupling::coupled;
}

void count_awake(Application& app, const CpuSet& cpus, Cpu cpu_limit) {
  if (cpus == app.awake_on) return;
  std::vector<int>& counts = app.user->gangs_by_cpu;
  counts.resize(cpu_limit);
  for (const Cpu cpu : std::exchange(app.awake_on, cpus)) --counts[cpu];
  for (const Cpu cpu : cpus) ++counts[cpu];
}

}  // namespace

void State::update_ledgers(Application& app) {
  app.feeds_gpus = feeds_gpus(app, site_.settings());
  // The kernel weighs one that was found as it weighs the rest of its login.
  const bool can_share = sharing() != Sharing::none && (!lacks_weight(app) || app.posting.found);
  app.independent = app.feeds_gpus || (can_share && !needs_turns(app));
  if (app.standing.deferred &&
      (app.independent || app.prime || !(app.competes() || app.moving()))) {
    list_deferred(app, false);
    app.standing = {};
  }
  app.runnable() && !app.standing.deferred ? parties_.join(app) : parties_.leave(app);
  applications_.relist(app);
  resources_.update(app);
  pools_.update(app);
  count_awake(app, app.asleep ? CpuSet() : app.cpus, machine_.cpu_limit());
  if (const auto left = app.time_left(); left && app.runnable() && !app.terminated)
    bring_forward(next_time_limit_, now_ + *left);
  changed_gangs_.push_back(app.apid());
  needs_regrouping_ = true;
  note_change();
}

void State::list_deferred(const Application& app, bool listed) {
  const std::pair rivals(app.posting.uid, app.request().priority);
  Deferred& deferred = deferred_[rivals];
  listed ? void(deferred.insert(&app)) : void(deferred.erase(&app));
  if (deferred.empty()) deferred_.erase(rivals);
}

void State::amend(const Application& app, const auto& change) {
  if (app.launched) {
    if (app.standing.deferred) list_deferred(app, false);
    change(edit(app));
    if (app.standing.deferred) list_deferred(app, true);
    update_ledgers(edit(app));
  } else {
    posted_.amend(std::array{&app}, [&](const Application& record) { change(edit(record)); });
  }
  note_room_freed();
}

void State::predict(Application& app) const {
  app.predicted = app.user->history.predict(app.posting.program, app.request().width());
  if (const auto& time = app.request().time) app.predicted = {*time, Prediction::Basis::time_limit};
  app.is_short = is_short(app);
}

Application& State::add(const Posting& posting, const Claim& claim, const CpuSet& eligible) {
  Application& app = applications_.add(posting);
  app.user = &accounts_[posting.uid];
  app.arrival = claim.arrival ? *claim.arrival : arrivals_++;
  app.may_swap = claim.may_swap;
  app.may_grow = claim.may_grow;
  app.in_slices = app.idle_test_began = claim.time_had;
  join_its_kind(app,
                [&](const SizeHistories::Kind& kind) { return app.user->sizes.find_or_add(kind); });
  resources_.add(app);
  pools_.add(app, claim, eligible);
  note_change();
  return app;
}

CpuSet State::eligible_cpus(const Posting& posting) const try {
  return shape_of(posting)->options.front().cpus;
} catch (const Error&) {
  return machine_.cpus();  // It runs, though it would not be placed today.
}

void State::start(Application& app, Places places) {
  app.started = app.charged_until = now_;
  app.shape.reset();
  applications_.mark_launched(app);
  set_places(app, std::move(places));
}

void State::set_places(Application& app, Places places) {
  parties_.leave(app);
  app.places = std::move(places);
  app.cpus = cpus_of(app.places);
  resources_.expect_memory(app);
  update_ledgers(app);
}

Application State::preview(const Posting& posting, const Claim& claim) const {
  // A shape of its own, so that a question leaves no mark in the cache of those that are posted.
  auto shape = std::make_shared<Shape>(*shape_of(posting));
  shape->cache = {};
  // Nothing is charged to an application that is only looked at.
  Application app{.posting = posting,
                  .user = const_cast<Account*>(&account(posting.uid)),
                  .arrival = arrivals_,
                  .shape = std::move(shape)};
  pools_.preview(app, claim);
  join_its_kind(app, [&](const SizeHistories::Kind& kind) { return app.user->sizes.find(kind); });
  predict(app);
  return app;
}

void State::post(const Posting& posting, const Claim& claim) {
  auto shape = cached_shape_of(posting);
  Application& app = add(posting, claim, shape->options.front().cpus);
  app.shape = std::move(shape);
  predict(app);
  posted_.add(app);
}

void State::adopt(Posting posting, const Claim& claim, Places places, Duration in_slices) {
  const Request& request = posting.request;
  if (places.size() > request.pes() ||
      places.size() < (request.least_pes > 0 ? request.least_pes : request.pes())) {
    throw Error("application {} has {} for {}", posting.apid, counted(places.size(), "place"),
                counted(request.pes(), "PE"));
  }
  if (posting.reservation && !resources_.reservations().contains(*posting.reservation)) {
    posting.reservation.reset();
  }
  Application& app = add(posting, claim, eligible_cpus(posting));
  app.in_slices = in_slices;
  app.footprint.adopted = true;
  start(app, std::move(places));
  app.started = posting.posted;
  predict(app);
  applications_.relist_end(app);
}

void State::launch(const Application& app, Placement placement, const Footprint& footprint) {
  posted_.remove(app);
  edit(app).footprint = footprint;
  drop_earmark(app);
  actions_.emplace_back(Launch{app.apid(), placement.places, placement.gpus});
  edit(app).gpus.ids = std::move(placement.gpus);
  edit(app).gpus.since = now_;
  start(edit(app), std::move(placement.places));
  if (app.prime) prime_cpus_ |= app.cpus;
}

void State::terminate(const Application& app, std::string reason, bool short_of_memory) {
  if (app.launched) return send_terminate(edit(app), std::move(reason), short_of_memory);
  amend(app, [&](Application& record) { send_terminate(record, std::move(reason)); });
}

void State::send_terminate(Application& app, std::string reason, bool short_of_memory) {
  if (std::exchange(app.terminated, true)) return;
  actions_.emplace_back(Terminate{app.apid(), std::move(reason), short_of_memory});
}

void State::tell(const Application& app, std::string text) {
  actions_.emplace_back(Tell{app.apid(), std::move(text)});
}

void State::remove(const Application& app) {
  if (app.launched) {
    parties_.leave(edit(app));
    if (app.standing.deferred) list_deferred(app, false);
    count_awake(edit(app), {}, machine_.cpu_limit());
    posted_.count_passing(app.arrival, to_seconds(app.in_slices) * app.cpus.size());
    changed_gangs_.push_back(app.apid());
    needs_regrouping_ = true;
  } else {
    posted_.remove(app);
    drop_earmark(app);
  }
  resources_.remove(edit(app));
  pools_.remove(edit(app));
  applications_.erase(app);
  note_room_freed();
}

void State::set_claim(const Application& app, const Claim& claim) {
  amend(app, [&](Application& record) {
    record.short_pool = nullptr;
    pools_.remove(record);
    pools_.add(record, claim, eligible_cpus(app.posting));
  });
  earmarks_.clear();
}

void State::set_hold(const Application& app, std::optional<std::string> reason) {
  if (app.hold != reason) amend(app, [&](Application& record) { record.hold = std::move(reason); });
}

void State::set_suspended(const Application& app, bool suspended) {
  if (app.suspended == suspended) return;
  amend(app, [&](Application& record) { record.suspended = suspended; });
}

void State::set_prime(const Application& app, bool prime) {
  for (const Application* other : applications_.displaced_or_prime()) {
    if (!prime || other == &app || !other->prime || !other->cpus.intersects(app.cpus)) continue;
    throw Error("application {} is prime on some of the same CPUs; end that first", other->apid());
  }
  amend(app, [&](Application& record) { record.prime = prime; });
}

void State::set_priority(const Application& app, int priority) {
  amend(app, [&](Application& record) {
    record.posting.request.priority = priority;
    if (!record.launched) reshape(record);
  });
}

void State::set_time_limit(const Application& app, std::optional<Duration> time,
                           std::string source) {
  amend(app, [&](Application& record) {
    record.posting.request.time = time;
    record.posting.time_source = std::move(source);
    predict(record);
    record.launched ? applications_.relist_end(record) : reshape(record);
  });
  bring_forward(next_time_limit_, now_);
}

void State::set_asleep(const Application& app, bool asleep) {
  if (std::exchange(edit(app).asleep, asleep) == asleep) return;
  edit(app).in_slices_at_waking = app.in_slices;
  update_ledgers(edit(app));
}

void State::mark_unweighted(const Application& app) {
  edit(app).unweighted = true;
  if (lacks_weight(app)) update_ledgers(edit(app));
}

void State::set_activity(const Application& app, const Activity& activity) {
  if (std::exchange(edit(app).activity, activity) != activity) update_ledgers(edit(app));
}

void State::set_switch_cost(const Application& app, Duration cost) {
  if (std::exchange(edit(app).switch_cost, cost) != cost) update_ledgers(edit(app));
}

void State::set_time_in_slices(const Application& app, Duration in_slices) {
  const Duration more = std::max(in_slices - std::exchange(edit(app).in_slices, in_slices), {});
  applications_.relist_end(edit(app));
  app.job->in_slices += more;
  if (app.is_short && app.in_slices < longest_short_time(app))
    app.user->past_short_work += to_seconds(more) * width_of(app);
  if (app.time_left() == Duration::zero()) bring_forward(next_time_limit_, now_);
}

void State::charge(const Application& app, Duration cpu_time) {
  // One that was adopted before the first decision has no time to count from.
  const Time since = std::exchange(edit(app).charged_until, now_);
  const Duration held =
      since == Time() ? Duration() : (now_ - since) * app.cpu_use.exclusive.size();
  charge(app.posting.uid, std::max(cpu_time, held));
  if (test_idleness(edit(app), cpu_time)) note_room_freed();
}

void State::set_standing(const Application& app, const Standing& standing) {
  const Standing before = app.standing;
  const bool moves = before.deferred != standing.deferred || before.age != standing.age;
  if (moves && before.deferred) list_deferred(app, false);
  edit(app).standing = standing;
  if (moves && standing.deferred) list_deferred(app, true);
  if (before.deferred != standing.deferred || before.weight != standing.weight ||
      before.overdue != standing.overdue)
    update_ledgers(edit(app));
}

void State::set_preempted(const Application& app, bool preempted) {
  edit(app).preempted = preempted;
  update_ledgers(edit(app));
}

void State::begin_move(const Application& app, const Places& to) {
  check_can_move(app);
  if (to.size() != app.places.size() || !machine_.cpus().includes(cpus_of(to))) {
    throw Error("those places do not suit application {}", app.apid());
  }
  edit(app).moving_to = to;
  // Stopping it serves only to keep its pages still while they are copied.
  edit(app).runs_while_moving =
      app.independent && std::ranges::equal(app.places, to, {}, &Place::numa, &Place::numa);
  update_ledgers(edit(app));
}

void State::end_move(const Application& app, bool arrived) {
  if (!app.moving()) throw Error("application {} is not moving", app.apid());
  Application& record = edit(app);
  Places to = std::exchange(record.moving_to, {});
  if (arrived) {
    if (record.measured_memory && bytes_to_move(record, to) > 0) {
      // Until it is measured again, take it that the pages followed.
      const Bytes total = total_of(*record.measured_memory);
      spread_over(to, total, record.measured_memory.emplace());
    }
    set_places(record, std::move(to));
  } else {
    update_ledgers(record);
  }
  note_room_freed();
}

void State::fix_width(const Application& app, unsigned pes) {
  edit(app).malleable.fixed = pes;
  note_change();
}

void State::offer_width(const Application& app, Places places) {
  actions_.emplace_back(Adapt{app.apid(), places});
  Application& record = edit(app);
  record.malleable.offered = std::move(places);
  record.malleable.offered_at = now_;
  update_ledgers(record);
}

void State::accept_width(const Application& app, unsigned pes) {
  check_is_malleable(app);
  Places places =
      app.malleable.offered.size() > app.places.size() ? app.malleable.offered : app.places;
  if (pes < app.request().least_pes || pes > places.size()) {
    throw Error("application {} says that it has {}, but it has places for {} to {}", app.apid(),
                counted(pes, "PE"), app.request().least_pes, places.size());
  }
  places.resize(pes);
  Application& record = edit(app);
  record.malleable.listening = true;
  record.malleable.offered.clear();
  if (record.moving()) record.moving_to.resize(pes);
  set_places(record, std::move(places));
  note_room_freed();
}

}  // namespace psched::gang
