// State's operations on one application.
#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "gang/state/state.h"

namespace psched::gang {
namespace {

void spread_over(const Places& places, Bytes bytes, MemoryUse& use) {
  for (const Place& place : places) use[place.numa] += bytes / places.size();
}

// Pages on a NUMA node that the machine model lacks count on the nodes of the application's PEs. On
// a machine that is read from a description, all do.
MemoryUse on_known_nodes(const Machine& machine, const Places& places, const MemoryUse& use) {
  MemoryUse known;
  Bytes elsewhere = 0;
  for (const auto& [numa, bytes] : use) {
    const bool has_memory = numa < machine.memory().size() && machine.memory()[numa] > 0;
    (has_memory && !machine.described() ? known[numa] : elsewhere) += bytes;
  }
  if (elsewhere > 0) spread_over(places, elsewhere, known);
  return known;
}

// One that has not been measured yet starts as the kernel alone would start it.
bool needs_turns(const Application& app) {
  const Coupling asked = app.posting.coupling;
  if (asked != Coupling::measured) return asked == Coupling::coupled;
  // What it is coupled with is on other hosts, where we cannot see it.
  return app.posting.spanning_job || (app.activity && app.activity->coupled);
}

void update_sweep(Application& app) {
  if (!app.sweep) return;
  using Kind = SweepPart::Kind;
  SweepPart part{.kind = app.launched ? Kind::unmeasured : Kind::posted, .time = app.in_slices};
  if (app.launched && (app.activity || app.asleep || app.suspended)) {
    part.kind = Kind::measured;
    part.load = app.load();
  }
  app.sweep->replace(app.sweep_part, part);
}

}  // namespace

void State::update_ledgers(Application& app) {
  app.independent = sharing() != Sharing::none && !needs_turns(app) && !lacks_weight(app);
  app.runnable() && !app.standing.deferred ? parties_.join(app) : parties_.leave(app);
  resources_.update(app);
  update_sweep(app);
  needs_regrouping_ = true;
  note_change();
}

void State::amend(const Application& app, const auto& change) {
  if (app.launched) {
    change(edit(app));
    update_ledgers(edit(app));
  } else {
    posted_.amend(app, [&] { change(edit(app)); });
  }
  note_room_freed();
}

Application& State::add(const Posting& posting) {
  Application& app = applications_.add(posting);
  resources_.add(app);
  note_change();
  return app;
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

Application State::preview(const Posting& posting, Ticket ticket) const {
  // A shape of its own, so that a question leaves no mark in the cache of those that are posted.
  auto shape = std::make_shared<Shape>(*shape_of(posting));
  shape->cache = {};
  return {.posting = posting,
          .user = &applications_.user(posting.uid),
          .shape = std::move(shape),
          .ticket = ticket,
          .arrival = posted_.arrivals()};
}

const Application& State::post(const Posting& posting, Ticket ticket) {
  auto shape = cached_shape_of(posting);
  Application& app = add(posting);
  app.shape = std::move(shape);
  join_sweep(app);
  posted_.add(app, ticket);
  return app;
}

// A batch system meters its own jobs, and a site that has set a factor has said how many may start.
void State::join_sweep(Application& app) {
  const Shape::Option& option = app.shape->options.front();
  if (app.posting.program.empty() || app.posting.batch ||
      site_.partitions()[option.partition].has_factor()) {
    return;
  }
  app.sweep = sweeps_.join(app.posting, app.shape->cpus, option.cpus.size());
  update_sweep(app);
}

void State::adopt(Posting posting, Places places, Duration in_slices) {
  const Request& request = posting.request;
  if (places.size() > request.pes() ||
      places.size() < (request.least_pes > 0 ? request.least_pes : request.pes())) {
    throw Error("application {} has {} for {}", posting.apid, counted(places.size(), "place"),
                counted(request.pes(), "PE"));
  }
  if (posting.reservation && !resources_.reservations().contains(*posting.reservation)) {
    posting.reservation.reset();
  }
  Application& app = add(posting);
  app.in_slices = in_slices;
  start(app, std::move(places));
  app.started = posting.posted;
}

void State::launch(const Application& app, Places places) {
  posted_.remove(app);
  drop_earmark(app);
  actions_.emplace_back(Launch{app.apid(), places});
  start(edit(app), std::move(places));
  if (app.prime) prime_cpus_ |= app.cpus;
}

void State::terminate(const Application& app, std::string reason) {
  const auto send = [&] { send_terminate(edit(app), std::move(reason)); };
  app.launched ? send() : posted_.amend(app, send);
}

void State::send_terminate(Application& app, std::string reason) {
  if (std::exchange(app.terminated, true)) return;
  actions_.emplace_back(Terminate{app.apid(), std::move(reason)});
}

void State::tell(const Application& app, std::string text) {
  actions_.emplace_back(Tell{app.apid(), std::move(text)});
}

void State::remove(const Application& app) {
  if (app.launched) {
    parties_.leave(edit(app));
    std::erase(deferred_, &app);
    needs_regrouping_ = true;
  } else {
    posted_.remove(app);
    drop_earmark(app);
  }
  resources_.remove(edit(app));
  if (app.sweep) app.sweep->replace(edit(app).sweep_part, {});
  applications_.erase(app);
  note_room_freed();
}

void State::set_hold(const Application& app, std::optional<std::string> reason) {
  if (app.hold != reason) amend(app, [&](Application& record) { record.hold = std::move(reason); });
}

void State::set_suspended(const Application& app, bool suspended) {
  if (app.suspended == suspended) return;
  amend(app, [&](Application& record) { record.suspended = suspended; });
}

void State::set_prime(const Application& app, bool prime) {
  for (const Application* other : launched()) {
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

void State::set_measured_memory(const Application& app, const MemoryUse& use) {
  const MemoryUse before = app.charge;
  edit(app).measured_memory = on_known_nodes(machine_, app.places, use);
  resources_.update_memory(edit(app));
  if (app.charge == before) return;
  // Only then does memory limit the size of a party.
  needs_regrouping_ |= memory().oversubscribed();
  total_of(less(before, app.charge)) > 0 ? note_room_freed() : note_change();
}

void State::set_time_in_slices(const Application& app, Duration in_slices) {
  edit(app).in_slices = in_slices;
  update_sweep(edit(app));
}

void State::charge(const Application& app, Duration cpu_time) {
  // One that was adopted before the first decision has no time to count from.
  const Time since = std::exchange(edit(app).charged_until, now_);
  const Duration held =
      since == Time() ? Duration() : (now_ - since) * app.cpu_use.exclusive.size();
  charge(app.posting.uid, std::max(cpu_time, held));
}

void State::set_standing(const Application& app, const Standing& standing) {
  const Standing before = std::exchange(edit(app).standing, standing);
  if (standing.deferred && !before.deferred &&
      (!app.deferred_since ||
       app.in_slices - app.in_slices_at_deferral >= site_.settings().young())) {
    edit(app).deferred_since = now_;
    edit(app).in_slices_at_deferral = app.in_slices;
  }
  if (before.deferred != standing.deferred) {
    update_ledgers(edit(app));
  } else if (before.step != standing.step || before.behind_young != standing.behind_young) {
    needs_regrouping_ = true;
    note_change();
  }
}

void State::set_seniority(const Application& app, double seniority) {
  if (std::exchange(edit(app).seniority, seniority) == seniority) return;
  needs_regrouping_ = true;
  note_change();
}

void State::set_preempted(const Application& app, bool preempted) {
  edit(app).preempted = preempted;
  update_ledgers(edit(app));
}

void State::set_stopped_for_memory(const Application& app, bool stopped) {
  edit(app).stopped_for_memory = stopped;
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
