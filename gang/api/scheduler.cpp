#include "gang/api/scheduler.h"

#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "gang/explain/reasons.h"
#include "gang/explain/reports.h"
#include "gang/placement/picker.h"
#include "gang/policy/admission.h"
#include "gang/policy/memory_pressure.h"
#include "gang/policy/preemption.h"
#include "gang/policy/relocation.h"
#include "gang/policy/resizing.h"
#include "gang/state/state.h"

namespace psched::gang {
namespace {

// Changes what decides a posted application's order or eligibility, or a launched one's turns.
void amend(State& state, Application& app, const auto& change) {
  if (!app.launched) state.posted.remove(app);
  change();
  if (app.launched) {
    state.rebook(app);
  } else {
    state.posted.put_back(app);
  }
  state.note_room();
}

void terminate(State& state, Application& app, std::string reason) {
  if (std::exchange(app.terminated, true)) return;
  state.actions.emplace_back(Terminate{app.apid(), std::move(reason)});
}

std::shared_ptr<const Shape> shared_shape(State& state, const Posting& posting) {
  auto shape = state.shape_of(posting);
  if (shape.use_count() == 1 && !posting.reservation) state.shapes.keep(shape);
  return shape;
}

void reshape(State& state, Application& app) {
  try {
    app.shape = shared_shape(state, app.posting);
  } catch (const Error& error) {
    app.shape.reset();
    terminate(state, app, fmt::format("it can no longer be placed: {}", error.what()));
  }
}

// After a change to what requests mean on this machine.
void reshape_posted(State& state) {
  state.shapes.clear();
  state.claims.clear();
  for (const PostedList::Entry& entry : state.posted.entries()) reshape(state, *entry.app);
  state.posted.refresh();
  state.note_room();
}

Application& enrol(State& state, const Posting& posting) {
  if (state.applications.contains(posting.apid)) {
    throw Error("there is an application {} already", posting.apid);
  }
  if (posting.reservation) ++state.holdings.at(*posting.reservation).applications;
  Application& app = state.applications[posting.apid];
  app.posting = posting;
  app.user = &state.users[posting.uid];
  state.note_change();
  return app;
}

// Places from an earlier daemon, whose nodes may have been cut differently.
Places on_this_machine(const Machine& machine, const Places& places) {
  const auto has_no_cpu = [](const Place& place) { return place.cpus.empty(); };
  if (places.empty() || std::ranges::any_of(places, has_no_cpu)) throw Error("a PE has no place");
  if (const CpuSet gone = cpus_of(places) - machine.cpus(); !gone.empty()) {
    throw Error("it has CPU {}, which psched no longer manages; put that in /Machine/Cpus",
                format_ids(gone));
  }
  Places here;
  for (const Place& place : places) here.push_back(place_on(machine, place.cpus));
  return here;
}

// Ends what is past its --time; returns the earliest that another can be.
std::optional<Time> enforce_time_limits(State& state) {
  // Keeps a gang with a moment left, which is waiting for its slice, from causing a busy loop.
  constexpr Duration kSoonest = std::chrono::milliseconds(10);
  std::optional<Time> next;
  for (Application* app : state.launched) {
    const std::optional<Duration> left = app->time_left();
    if (!left || app->terminated) continue;
    if (*left == Duration::zero()) {
      terminate(state, *app,
                fmt::format("it has used its --time of {}",
                            format_duration(app->request().time.value_or(Duration{}))));
    } else if (app->runnable()) {
      bring_forward(next, state.now + std::max(*left, kSoonest));
    }
  }
  return next;
}

// True if that has changed the gaps in the parties.
bool regroup(State& state) {
  if (!std::exchange(state.parties_stale, false)) return false;
  state.timetable_stale = true;
  const bool changed = state.parties.regroup(state.launched, state.memory.oversubscribed());
  state.round += changed ? 1 : 0;
  return changed;
}

// Returns false if the posted list needs another pass.
bool settle(State& state) {
  resume_preempted(state);
  cast_shadows(state);
  answer_memory_pressure(state);
  if (state.posted.eligible() > 0) regroup(state);
  const CpuSet primed = state.prime_cpus;
  const bool complete = admit_posted(state);
  if (state.prime_cpus != primed) cast_shadows(state);
  return complete;
}

// On a described machine, and for a NUMA node that we do not know, pages count where they belong.
MemoryUse attribute(const Machine& machine, const Application& app, const MemoryUse& use) {
  MemoryUse known;
  Bytes stray = 0;
  for (const auto& [numa, bytes] : use) {
    const bool is_pool = numa < machine.memory().size() && machine.memory()[numa] > 0;
    (is_pool && !machine.described() ? known[numa] : stray) += bytes;
  }
  if (stray == 0) return known;
  for (const Place& place : app.places) known[place.numa] += stray / app.places.size();
  return known;
}

}  // namespace

Scheduler::Scheduler(const Hardware& hardware, const Settings& settings)
    : state_(std::make_unique<State>(hardware, settings)) {}
Scheduler::Scheduler(Scheduler&& other) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&& other) noexcept = default;
Scheduler::~Scheduler() = default;

void Scheduler::configure(const Settings& settings) {
  state_->site.configure(settings);
  state_->cpus.refresh();
  state_->memory.refresh();
  state_->parties_stale = true;
  reshape_posted(*state_);
}

FitResult Scheduler::assess(const Posting& posting) const {
  const State& state = *state_;
  const auto known = state.users.find(posting.uid);
  User user = known == state.users.end() ? User{} : known->second;
  Application app{.posting = posting, .user = &user};
  try {
    // A copy, so that a question leaves no mark on the posted list's memory.
    Shape shape = *state.shape_of(posting);
    shape.memo = {};
    app.shape = std::make_shared<Shape>(std::move(shape));
  } catch (const Error& error) {
    return {Fit::never, error.what()};
  }
  state.posted.number(app);
  if (auto places = would_admit(state, app)) return {Fit::now, "", std::move(*places)};

  const CpuBooks empty(state.machine, state.site);
  const std::vector<CpuSet> no_parties;
  const Placer placer(state.machine, state.site, empty, no_parties);
  const auto places = placer.place(*app.shape, {state.machine.cpus(), state.site.outline().memory});
  return {Fit::later, reason_for(state, app), places.value_or(Places{})};
}

void Scheduler::post(const Posting& posting) {
  auto shape = shared_shape(*state_, posting);
  Application& app = enrol(*state_, posting);
  app.shape = std::move(shape);
  state_->posted.add(app);
}

void Scheduler::adopt(const Posting& posting, const Places& places, Duration in_slices) {
  Places here = on_this_machine(state_->machine, places);
  const Request& request = posting.request;
  if (here.size() > request.pes() ||
      here.size() < (request.least_pes > 0 ? request.least_pes : request.pes())) {
    throw Error("application {} has {} for {}", posting.apid, counted(here.size(), "place"),
                counted(request.pes(), "PE"));
  }
  Posting adopted = posting;
  if (adopted.reservation && !state_->holdings.contains(*adopted.reservation)) {
    adopted.reservation.reset();
  }
  Application& app = enrol(*state_, adopted);
  app.in_slices = in_slices;
  state_->launch(app, std::move(here));
  app.started = posting.posted;
}

void Scheduler::exit(Apid apid) { state_->remove(state_->find(apid)); }

void Scheduler::hold(Apid apid, std::optional<std::string> reason) {
  Application& app = state_->find(apid);
  if (app.hold != reason) amend(*state_, app, [&] { app.hold = std::move(reason); });
}

void Scheduler::suspend(Apid apid, bool on) {
  Application& app = state_->find(apid);
  if (app.suspended != on) amend(*state_, app, [&] { app.suspended = on; });
}

void Scheduler::prime(Apid apid, bool on) {
  Application& app = state_->find(apid);
  for (const Application* other : state_->launched) {
    if (!on || other == &app || !other->prime || !other->cpus.intersects(app.cpus)) continue;
    throw Error("application {} is prime on some of the same CPUs; end that first", other->apid());
  }
  amend(*state_, app, [&] { app.prime = on; });
  if (on && app.preempted) reinstate(*state_, app);
}

void Scheduler::prioritize(Apid apid, int priority) {
  Application& app = state_->find(apid);
  amend(*state_, app, [&] {
    app.posting.request.priority = priority;
    if (!app.launched) reshape(*state_, app);
  });
}

void Scheduler::report_asleep(Apid apid, bool asleep) {
  Application& app = state_->find_launched(apid);
  if (std::exchange(app.asleep, asleep) != asleep) state_->rebook(app);
}

void Scheduler::report_memory(Apid apid, const MemoryUse& use) {
  Application& app = state_->find_launched(apid);
  const MemoryUse before = app.charge;
  app.measured = attribute(state_->machine, app, use);
  state_->recharge(app);
  if (app.charge == before) return;
  state_->parties_stale |= state_->memory.oversubscribed();
  total_of(less(before, app.charge)) > 0 ? state_->note_room() : state_->note_change();
}

void Scheduler::report_time(Apid apid, Duration in_slices) {
  state_->find_launched(apid).in_slices = in_slices;
}

void Scheduler::report_outside(const OutsideLoad& load) {
  // What is measured here says nothing of a described machine.
  if (state_->machine.described()) return;
  state_->cpus.set_outside(load.cpus);
  state_->memory.set_outside(load.memory);
  state_->note_room();
}

Places Scheduler::plan_move(Apid apid, const NodeSet& nodes) const {
  return relocate_to(*state_, std::as_const(*state_).find_launched(apid), nodes);
}

void Scheduler::begin_move(Apid apid, const Places& to) {
  start_move(*state_, state_->find_launched(apid), to);
}

void Scheduler::end_move(Apid apid, bool arrived) {
  finish_move(*state_, state_->find_launched(apid), arrived);
}

void Scheduler::resize(Apid apid, unsigned pes) {
  fix_width(*state_, state_->find_launched(apid), pes);
}

void Scheduler::adapted(Apid apid, unsigned pes) {
  accept_width(*state_, state_->find_launched(apid), pes);
}

Places Scheduler::reserve(ResId id, const Posting& posting, const Places& places) {
  if (state_->holdings.contains(id)) throw Error("there is a reservation {} already", id);
  Places kept;
  if (places.empty()) {
    // A reservation preempts nobody: it would leave them frozen for CPUs that stand idle.
    const auto shape = state_->shape_of(posting);
    kept = state_->placer()
               .place(*shape, state_->room_for(posting, state_->claims))
               .value_or(Places{});
    const FitResult verdict = assess(posting);
    if (verdict.fit != Fit::now) throw Error("{}", verdict.reason);
    if (kept.empty()) throw Error("there is no room for it now but what others hold or wait for");
  } else {
    kept = on_this_machine(state_->machine, places);
  }
  state_->add_holding(id, posting, kept);
  return kept;
}

void Scheduler::book(ResId id, UserId uid, const NodeSet& nodes, Time start, Time end) {
  state_->site.book(id, uid, nodes, start, end);
  state_->note_change();
}

void Scheduler::release(ResId id) {
  if (!state_->site.cancel(id)) state_->remove_holding(id);
  state_->note_room();
}

NodeAttributes Scheduler::node_attributes(Nid nid) const { return state_->site.attributes(nid); }

void Scheduler::set_node_attributes(Nid nid, const NodeAttributes& attributes) {
  const bool relabelled = state_->site.attributes(nid).labels != attributes.labels;
  state_->site.set_attributes(nid, attributes);
  if (relabelled) reshape_posted(*state_);
  state_->note_room();
}

std::vector<Action> Scheduler::decide(Time now) {
  State& state = *state_;
  state.now = now;
  if (state.site.advance(now)) state.note_room();
  const bool changed = state.unsettled;
  bool complete = !changed || settle(state);
  if (changed || (state.next_resize && *state.next_resize <= now)) {
    state.next_resize = resize_malleable(state);
  }
  if (regroup(state) && state.posted.eligible() > 0) complete = false;
  if (std::exchange(state.timetable_stale, false)) state.parties.publish(state.launched);
  state.version += state.unsettled ? 1 : 0;
  state.unsettled = !complete;

  state.next_decision = complete ? state.next_resize : now;
  bring_forward(state.next_decision, enforce_time_limits(state));
  bring_forward(state.next_decision, state.site.next_change(now));
  return std::exchange(state.actions, {});
}

std::optional<Time> Scheduler::next_decision() const { return state_->next_decision; }

const Timetable& Scheduler::timetable() const { return state_->parties.timetable(); }

std::vector<std::vector<Apid>> Scheduler::parties() const {
  std::vector<std::vector<Apid>> parties = state_->parties.listing();
  for (std::vector<Apid>& party : parties) std::ranges::sort(party);
  return parties;
}

std::vector<Apid> Scheduler::posted() const {
  std::vector<Apid> apids;
  apids.reserve(state_->posted.entries().size());
  for (const PostedList::Entry& entry : state_->posted.entries()) apids.push_back(entry.apid);
  return apids;
}

const Places& Scheduler::places(Apid apid) const { return state_->find(apid).places; }

bool Scheduler::displaced(Apid apid) const {
  const Application& app = state_->find(apid);
  return app.preempted || app.yielding || app.beneath || app.trespassing;
}

std::string Scheduler::reason(Apid apid) const { return reason_for(*state_, state_->find(apid)); }

std::string Scheduler::partition(Apid apid) const {
  const Application& app = state_->find(apid);
  if (app.launched) return state_->site.partition_of(*app.cpus.begin()).name;
  if (!app.shape) return app.request().partition;
  return state_->site.partitions()[app.shape->options.front().partition].name;
}

std::vector<NodeStatus> Scheduler::nodes() const { return report_nodes(*state_); }

Capacity Scheduler::capacity() const { return report_capacity(*state_); }

}  // namespace psched::gang
