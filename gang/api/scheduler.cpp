#include "gang/api/scheduler.h"

#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "gang/explain/estimates.h"
#include "gang/explain/reasons.h"
#include "gang/explain/reports.h"
#include "gang/gpus/lending.h"
#include "gang/memory/growth.h"
#include "gang/memory/parking.h"
#include "gang/memory/sizing.h"
#include "gang/moves/relocation.h"
#include "gang/moves/resizing.h"
#include "gang/placement/picker.h"
#include "gang/queue/admission.h"
#include "gang/queue/nesting.h"
#include "gang/queue/order.h"
#include "gang/queue/preemption.h"
#include "gang/queue/time_limits.h"
#include "gang/slicing/deferral.h"
#include "gang/slicing/outside_turn.h"
#include "gang/slicing/timetabler.h"
#include "gang/state/room.h"
#include "gang/state/state.h"

namespace psched::gang {
namespace {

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

Places on_empty_machine(const State& state, const Shape& shape) {
  const Room everything{state.machine().cpus(), state.site().summary().memory};
  return place_alone(state, shape, everything).value_or(Places{});
}

}  // namespace

// The state, and the order in which a decision consults the rules.
struct Scheduler::Impl {
  Impl(const Hardware& hardware, const Settings& settings)
      : state(hardware, settings), explainer(state) {}

  const Application& find(Apid apid) const { return state.applications().find(apid); }
  const Application& find_launched(Apid apid) const {
    return state.applications().find_launched(apid);
  }

  void decide(Time now) {
    state.begin_decision(now);
    estimates.reset();
    parking.call_in_loans(state);
    lending.take_back(state);
    const auto is_due = [&](std::optional<Time> when) { return when && when <= now; };
    const bool changed =
        state.needs_decision() || is_due(next_overdue) || is_due(growth.next_review());
    bool complete = true;
    if (changed) {
      resume_preempted(state);
      state.update_blocked();
      unpark_what_fits(state);
      growth.review(state);
      complete = launch_what_fits();
    }
    // The room goes to the one that it was made for, before those who were parked can return.
    if (parking.make_room(state)) {
      launch_what_fits();
      complete = false;
    }
    lending.lend(state);
    if (changed || is_due(resizer.next_review())) resizer.review(state);
    slice(now);
    enforce_time_limits(state);
    state.end_decision(complete);

    next_decision = complete ? resizer.next_review() : now;
    bring_forward(next_decision, next_review);
    bring_forward(next_decision, next_overdue);
    bring_forward(next_decision, growth.next_review());
    bring_forward(next_decision, parking.next_review());
    bring_forward(next_decision, lending.next_review());
    bring_forward(next_decision, state.next_time_limit());
    bring_forward(next_decision, state.site().next_change(now));
  }

  // False if the posted list needs another pass.
  bool launch_what_fits() {
    const CpuSet prime_before = state.prime_cpus();
    const bool complete = admit(state);
    if (state.prime_cpus() != prime_before) state.update_blocked();
    next_overdue.reset();
    for (const Earmark& earmark : state.earmarks()) {
      if (!earmark.is_overdue(state.now())) bring_forward(next_overdue, earmark.since + kOverdue);
    }
    return complete;
  }

  // A review looks at every active gang. So among thousands, one is made only when enough changes
  // or enough time have paid for it, and until then each change amends the timetable.
  void slice(Time now) {
    constexpr std::size_t kGangsPerChange = 256;
    constexpr Duration kRestPerGang = std::chrono::milliseconds(1);
    const std::vector<Apid> changed = state.take_changed_gangs();
    const std::size_t gangs = state.active().size();
    const Time rested = last_review + kRestPerGang * gangs;
    unreviewed += std::max<std::size_t>(changed.size(), 1);
    if (unreviewed * kGangsPerChange < gangs && now < rested) {
      timetabler.amend(state, changed);
      next_review = rested;
      return;
    }
    unreviewed = 0;
    last_review = now;
    review(changed);
  }

  void review(std::vector<Apid> changed) {
    if (state.needs_regrouping() || (next_ranking && next_ranking <= state.now())) {
      next_ranking = rank_gangs(state);
      std::ranges::copy(state.take_changed_gangs(), back_inserter(changed));
    }
    shares.review(state, timetabler.timetable());
    if (state.needs_regrouping()) timetabler.regroup(state, changed);
    next_review = next_ranking;
    bring_forward(next_review, shares.next_review());
  }

  State state;
  Growth growth;
  Parking parking;
  GpuLending lending;
  Shares shares;
  Resizer resizer;
  Timetabler timetabler;
  Explainer explainer;
  std::optional<std::map<Apid, Estimate>> estimates;  // Made when they are first asked for.
  std::size_t unreviewed = 0;
  Time last_review;
  std::optional<Time> next_overdue;  // Of an earmark.
  std::optional<Time> next_ranking;
  std::optional<Time> next_review;
  std::optional<Time> next_decision;
};

Scheduler::Scheduler(const Hardware& hardware, const Settings& settings)
    : impl_(std::make_unique<Impl>(hardware, settings)) {}
Scheduler::Scheduler(Scheduler&& other) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&& other) noexcept = default;
Scheduler::~Scheduler() = default;

void Scheduler::configure(const Settings& settings) { impl_->state.configure(settings); }

void Scheduler::set_sharing(Sharing sharing) { impl_->state.set_sharing(sharing); }

FitResult Scheduler::assess(const Posting& posting, const Claim& claim) const {
  Application app;
  try {
    app = state().preview(posting, claim);
  } catch (const Error& error) {
    return {Fit::never, error.what()};
  }
  if (auto places = would_admit(state(), app)) return {Fit::now, "", std::move(*places)};
  return {Fit::later, impl_->explainer.reason(app), on_empty_machine(state(), *app.shape)};
}

unsigned Scheduler::cpus_held(const Posting& posting) const try {
  const bool exclusive = posting.request.exclusive && !posting.reservation;
  if (!exclusive && !posting.request.pinned()) return 0;
  const std::shared_ptr<const Shape> shape = state().shape_of(posting);
  const CpuSet cpus = cpus_of(on_empty_machine(state(), *shape));
  if (!exclusive) return cpus.size();
  // Which nodes it gets depends on which are free.
  unsigned nodes = 0;
  unsigned largest = 0;
  for (const Machine::Node& node : state().machine().nodes()) {
    nodes += node.cpus.intersects(cpus) ? 1 : 0;
    if (node.cpus.intersects(shape->options.front().cpus))
      largest = std::max(largest, node.cpus.size());
  }
  return std::min(nodes * largest, state().machine().cpus().size());
} catch (const Error&) {
  return 0;  // post() says why it cannot be placed.
}

std::optional<Places> Scheduler::place_within(Posting posting, const CpuSet& cpus) const {
  return gang::place_within(state(), std::move(posting), cpus);
}

std::optional<std::string> Scheduler::deadlock_of(const Posting& posting,
                                                  const Claim& claim) const {
  if (!posting.nested()) return std::nullopt;
  return gang::deadlock_of(state(), state().preview(posting, claim));
}

void Scheduler::post(const Posting& posting, const Claim& claim) {
  impl_->state.post(posting, claim);
}

void Scheduler::adopt(const Posting& posting, const Places& places, Duration in_slices,
                      const Claim& claim) {
  impl_->state.adopt(posting, claim, on_this_machine(state().machine(), places), in_slices);
}

void Scheduler::exit(Apid apid) {
  const Application& app = impl_->find(apid);
  if (app.launched && (app.measured_memory || app.in_slices > Duration()))
    note_last_size(impl_->state, app);
  impl_->state.remove(app);
}

void Scheduler::set_claim(Apid apid, const Claim& claim) {
  impl_->state.set_claim(impl_->find(apid), claim);
}

void Scheduler::hold(Apid apid, std::optional<std::string> reason) {
  impl_->state.set_hold(impl_->find(apid), std::move(reason));
}

void Scheduler::suspend(Apid apid, bool on) { impl_->state.set_suspended(impl_->find(apid), on); }

void Scheduler::prime(Apid apid, bool on) {
  const Application& app = impl_->find(apid);
  impl_->state.set_prime(app, on);
  if (on && app.preempted) reinstate(impl_->state, app);
}

void Scheduler::prioritize(Apid apid, int priority) {
  impl_->state.set_priority(impl_->find(apid), priority);
}

void Scheduler::limit_time(Apid apid, std::optional<Duration> time, std::string source) {
  impl_->state.set_time_limit(impl_->find(apid), time, std::move(source));
}

void Scheduler::set_weight(UserId uid, double weight) { impl_->state.set_weight(uid, weight); }

void Scheduler::remember(UserId uid, double cpu_seconds, Duration age) {
  impl_->state.remember(uid, cpu_seconds * left_after(age, state().site().settings().half_life));
}

void Scheduler::remember_run(UserId uid, const std::string& program, unsigned width,
                             Duration time) {
  impl_->state.remember_run(uid, program, width, time);
}

void Scheduler::remember_size(UserId uid, const std::string& program, unsigned width, Apid apid,
                              Bytes peak, Duration time) {
  impl_->state.remember_size(uid, {program, width, std::nullopt}, apid,
                             {.peak = peak, .reached_after = time, .ended = true});
}

void Scheduler::charge(Apid apid, Duration cpu_time) {
  impl_->state.charge(impl_->find_launched(apid), cpu_time);
}

void Scheduler::charge_user(UserId uid, Duration cpu_time) { impl_->state.charge(uid, cpu_time); }

void Scheduler::report_outside_work(std::map<UserId, double> load) {
  impl_->shares.set_outside_load(std::move(load));
}

void Scheduler::report_asleep(Apid apid, bool asleep) {
  impl_->state.set_asleep(impl_->find_launched(apid), asleep);
}

void Scheduler::report_activity(Apid apid, const Activity& activity) {
  impl_->state.set_activity(impl_->find_launched(apid), activity);
}

void Scheduler::mark_unweighted(Apid apid) {
  impl_->state.mark_unweighted(impl_->find_launched(apid));
}

void Scheduler::report_switch_cost(Apid apid, Duration cost) {
  impl_->state.set_switch_cost(impl_->find_launched(apid), cost);
}

void Scheduler::report_memory(Apid apid, const MemoryUse& use) {
  const Application& app = impl_->find_launched(apid);
  Amounts alone;
  alone[Resource::memory] = total_of(use);
  for (const auto& pool : app.pools) {
    if (const Limit* limit = pool->refuses({}, alone)) {
      throw Error("it has {} of memory, which is past the total {}", describe_size(total_of(use)),
                  limit->words);
    }
  }
  impl_->state.set_measured_memory(app, use);
  follow_size(impl_->state, app);
}

void Scheduler::report_time(Apid apid, Duration in_slices) {
  const Application& app = impl_->find_launched(apid);
  impl_->state.set_time_in_slices(app, in_slices);
  follow_time(impl_->state, app);
}

void Scheduler::report_outside_load(const std::map<Cpu, double>& cpus) {
  impl_->state.set_outside_load(cpus);
}

void Scheduler::report_outside_memory(const MemoryUse& memory, Bytes usable_swap) {
  impl_->state.set_outside_memory(memory, usable_swap);
}

void Scheduler::report_failed_checkpoint(Apid apid) {
  impl_->state.note_failed_checkpoint(impl_->find_launched(apid));
}

Places Scheduler::plan_move(Apid apid, const NodeSet& nodes) const {
  return relocate_to(state(), impl_->find_launched(apid), nodes);
}

Bytes Scheduler::bytes_to_move(Apid apid, const Places& to) const {
  return gang::bytes_to_move(impl_->find_launched(apid), to);
}

void Scheduler::begin_move(Apid apid, const Places& to) {
  impl_->state.begin_move(impl_->find_launched(apid), to);
}

void Scheduler::end_move(Apid apid, bool arrived) {
  impl_->state.end_move(impl_->find_launched(apid), arrived);
}

void Scheduler::set_gpus(std::optional<std::vector<Gpu>> gpus) {
  impl_->state.set_gpus(std::move(gpus));
}

void Scheduler::set_gpu_states(std::vector<GpuState> states) {
  impl_->state.set_gpu_states(std::move(states));
}

void Scheduler::adopt_gpus(Apid apid, GpuIds gpus, std::optional<Bytes> parked) {
  impl_->state.adopt_gpus(impl_->find_launched(apid), std::move(gpus), parked);
}

void Scheduler::report_gpu_use(Apid apid, Bytes memory, bool idle) {
  impl_->state.set_gpu_use(impl_->find_launched(apid), memory, idle);
}

void Scheduler::end_gpu_transfer(Apid apid, bool succeeded) {
  impl_->state.end_gpu_transfer(impl_->find_launched(apid), succeeded);
}

void Scheduler::resize(Apid apid, unsigned pes) {
  const Application& app = impl_->find_launched(apid);
  check_width(state(), app, pes);
  impl_->state.fix_width(app, pes);
}

void Scheduler::adapted(Apid apid, unsigned pes) {
  impl_->state.accept_width(impl_->find_launched(apid), pes);
}

Places Scheduler::reserve(ResId id, const Posting& posting, const Places& places) {
  if (state().resources().reservations().contains(id)) {
    throw Error("there is a reservation {} already", id);
  }
  std::optional<Places> kept;
  if (places.empty()) {
    if (const FitResult result = assess(posting); result.fit != Fit::now) {
      throw Error("{}", result.reason);
    }
    // A reservation preempts nobody: it would leave them frozen for CPUs that stand idle.
    kept = state().placer().place(*state().shape_of(posting), room_to_promise(state(), posting));
    if (!kept) throw Error("there is no room for it now but what others hold or wait for");
  } else {
    kept = on_this_machine(state().machine(), places);
  }
  impl_->state.reserve(id, posting.request, *kept);
  return std::move(*kept);
}

void Scheduler::book(ResId id, UserId uid, const NodeSet& nodes, Time start, Time end) {
  impl_->state.book(id, uid, nodes, start, end);
}

void Scheduler::release(ResId id) { impl_->state.release(id); }

NodeAttributes Scheduler::node_attributes(Nid nid) const { return state().site().attributes(nid); }

void Scheduler::set_node_attributes(Nid nid, const NodeAttributes& attributes) {
  impl_->state.set_node_attributes(nid, attributes);
}

std::vector<Action> Scheduler::decide(Time now) {
  impl_->decide(now);
  return impl_->state.take_actions();
}

std::optional<Time> Scheduler::next_decision() const { return impl_->next_decision; }

bool Scheduler::needs_decision() const { return state().needs_decision(); }

const Timetable& Scheduler::timetable() const { return impl_->timetabler.timetable(); }

TimetableChanges Scheduler::take_timetable_changes() { return impl_->timetabler.take_changes(); }

std::vector<std::vector<Apid>> Scheduler::parties() const {
  std::vector<std::vector<Apid>> parties = impl_->timetabler.listing();
  for (std::vector<Apid>& party : parties) {
    std::erase_if(party, [&](Apid apid) { return timetable().find(apid) == nullptr; });
    std::ranges::sort(party);
  }
  std::erase_if(parties, [](const auto& party) { return party.empty(); });
  return parties;
}

std::vector<Apid> Scheduler::posted() const {
  std::vector<Apid> apids;
  QueueWalk walk(state());
  const auto is_listed = [](const Line::Entry& entry) {
    return !entry.detached || !entry.is_metered();
  };
  while (const Application* app = walk.next(is_listed)) apids.push_back(app->apid());
  return apids;
}

const Pool* Scheduler::pool(const std::string& name) const { return state().pools().find(name); }

Treatment Scheduler::treatment(Apid apid) const {
  const Application& app = impl_->find(apid);
  const Timetable::Gang* listed = timetable().find(apid);
  Treatment treatment{.gang = listed != nullptr ? !listed->independent : !app.independent};
  if (app.feeds_gpus) return {.gang = false, .decided_by = DecidedBy::option};
  if (state().lacks_weight(app) && !app.posting.found) return {.decided_by = DecidedBy::kernel};
  const bool overruled = state().sharing() == Sharing::none || (treatment.gang && app.independent);
  if (overruled) return treatment;
  const bool asked = app.posting.coupling != Coupling::measured;
  treatment.decided_by = asked ? DecidedBy::option : DecidedBy::measurement;
  return treatment;
}

const Places& Scheduler::places(Apid apid) const { return impl_->find(apid).places; }

bool Scheduler::displaced(Apid apid) const { return impl_->find(apid).displaced(); }

bool Scheduler::waits_for_memory(Apid apid) const { return impl_->find(apid).waits_for_memory(); }

bool Scheduler::is_in_swap(Apid apid) const { return impl_->find(apid).parked == Parked::in_swap; }

std::vector<Apid> Scheduler::gpu_holders() const {
  std::vector<Apid> apids;
  std::ranges::transform(state().applications().with_gpus(), back_inserter(apids),
                         &Application::apid);
  return apids;
}

GpuParking Scheduler::gpu_parking(Apid apid) const { return impl_->find(apid).gpus.parking; }

Charge Scheduler::memory_charge(Apid apid) const { return charge_of(state(), impl_->find(apid)); }

MemoryBudget Scheduler::memory_budget() const {
  return {state().site().system_memory(), state().memory().total(MemoryLedger::Holder::charged),
          state().memory().shortfall() > 0};
}

Bytes Scheduler::unwatched_growth() const { return gang::unwatched_growth(state()); }

std::string Scheduler::reason(Apid apid) const {
  return impl_->explainer.reason(impl_->find(apid));
}

const std::map<Apid, Estimate>& Scheduler::estimates() const {
  if (impl_->estimates) return *impl_->estimates;
  std::map<Apid, Estimate>& all = impl_->estimates.emplace();
  estimate_all(state(), timetable(), [&](Apid apid, const Estimate& each) { all[apid] = each; });
  return all;
}

Wait Scheduler::explain_wait(Apid apid) const {
  Wait wait = impl_->explainer.wait(impl_->find(apid));
  if (const auto found = estimates().find(apid); found != estimates().end() && found->second.start)
    wait.estimate = "; " + describe_wait(found->second, state().now());
  return wait;
}

std::string Scheduler::partition(Apid apid) const {
  const Application& app = impl_->find(apid);
  const Site& site = state().site();
  if (app.launched) return site.partition_of(*app.cpus.begin()).name;
  if (!app.shape) return app.request().partition;
  return site.partitions()[app.shape->options.front().partition].name;
}

std::vector<NodeStatus> Scheduler::nodes() const { return report_nodes(state()); }

std::vector<UserStatus> Scheduler::users() const { return report_users(state(), impl_->shares); }

std::optional<OutsideTurn> Scheduler::outside_turn() const {
  return plan_outside_turn(state(), timetable(), impl_->shares);
}

Capacity Scheduler::capacity() const { return report_capacity(state()); }

const State& Scheduler::state() const { return impl_->state; }

const Lanes& Scheduler::lanes() const { return impl_->timetabler.lanes(); }

}  // namespace psched::gang
