#include "gang/api/scheduler.h"

#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "gang/explain/estimates.h"
#include "gang/explain/reasons.h"
#include "gang/explain/reports.h"
#include "gang/placement/picker.h"
#include "gang/policy/memory_pressure.h"
#include "gang/policy/nesting.h"
#include "gang/policy/outside_turn.h"
#include "gang/policy/policies.h"
#include "gang/policy/preemption.h"
#include "gang/policy/relocation.h"
#include "gang/policy/resizing.h"
#include "gang/policy/seniority.h"
#include "gang/policy/time_limits.h"
#include "gang/policy/timetabler.h"
#include "gang/policy/young_first.h"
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
  const CpuLedger no_occupants(state.machine(), state.site());
  const std::vector<CpuSet> no_parties;
  const Room everything{state.machine().cpus(), state.site().summary().memory};
  return Placer(state.machine(), state.site(), no_occupants, no_parties)
      .place(shape, everything)
      .value_or(Places{});
}

}  // namespace

// The state, the policies, and the order in which a decision consults them.
struct Scheduler::Impl {
  Impl(const Hardware& hardware, const Settings& settings, Policies chosen)
      : state(hardware, settings),
        policies(std::move(chosen)),
        timetabler(*policies.slicing),
        explainer(state) {}

  const Application& find(Apid apid) const { return state.applications().find(apid); }
  const Application& find_launched(Apid apid) const {
    return state.applications().find_launched(apid);
  }

  void decide(Time now) {
    state.begin_decision(now);
    const bool changed = state.needs_decision();
    bool complete = true;
    if (changed) {
      resume_preempted(state);
      state.update_blocked();
      memory_pressure.respond(state);
      complete = admit();
    }
    const auto is_due = [&](std::optional<Time> due) { return changed || (due && *due <= now); };
    if (is_due(young_first.next_review())) young_first.review(state);
    seniority.review(state);
    shares.review(state, timetabler.timetable());
    if (is_due(resizer.next_review())) resizer.review(state);
    // Other parties leave other gaps, and a posted application may fit into one.
    if (timetabler.regroup(state) && state.posted().eligible() > 0) complete = false;
    timetabler.publish(state);
    state.end_decision(complete);

    next_decision = complete ? resizer.next_review() : now;
    bring_forward(next_decision, young_first.next_review());
    bring_forward(next_decision, seniority.next_review());
    bring_forward(next_decision, shares.next_review());
    bring_forward(next_decision, enforce_time_limits(state));
    bring_forward(next_decision, state.site().next_change(now));
  }

  // Returns false if the posted list needs another pass.
  bool admit() {
    // Merging parties first shows the policy all the room that there is.
    if (state.posted().eligible() > 0) timetabler.regroup(state);
    const CpuSet prime_before = state.prime_cpus();
    AdmissionControls controls(state);
    const bool complete = policies.admission->admit(controls);
    if (state.prime_cpus() != prime_before) state.update_blocked();
    return complete;
  }

  State state;
  MemoryPressure memory_pressure;
  Policies policies;
  YoungFirst young_first;
  Seniority seniority;
  Shares shares;
  Resizer resizer;
  Timetabler timetabler;
  Explainer explainer;
  std::optional<Time> next_decision;
};

Scheduler::Scheduler(const Hardware& hardware, const Settings& settings)
    : Scheduler(hardware, settings, Policies{}) {}
Scheduler::Scheduler(const Hardware& hardware, const Settings& settings, Policies policies)
    : impl_(std::make_unique<Impl>(hardware, settings, std::move(policies))) {}
Scheduler::Scheduler(Scheduler&& other) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&& other) noexcept = default;
Scheduler::~Scheduler() = default;

void Scheduler::configure(const Settings& settings) { impl_->state.configure(settings); }

void Scheduler::set_sharing(Sharing sharing) { impl_->state.set_sharing(sharing); }

FitResult Scheduler::assess(const Posting& posting) const {
  const AdmissionPolicy& admission = *impl_->policies.admission;
  Application app;
  try {
    app = state().preview(posting, admission.ticket_for(posting));
  } catch (const Error& error) {
    return {Fit::never, error.what()};
  }
  if (auto places = admission.would_admit(state(), app)) return {Fit::now, "", std::move(*places)};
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

std::optional<std::string> Scheduler::shortage_beside(const Posting& posting,
                                                      const std::set<Apid>& staying) const {
  return gang::shortage_beside(state(), posting, staying);
}

void Scheduler::post(const Posting& posting) {
  AdmissionPolicy& admission = *impl_->policies.admission;
  admission.on_posted(impl_->state.post(posting, admission.ticket_for(posting)));
}

void Scheduler::adopt(const Posting& posting, const Places& places, Duration in_slices) {
  impl_->state.adopt(posting, on_this_machine(state().machine(), places), in_slices);
}

void Scheduler::exit(Apid apid) { impl_->state.remove(impl_->find(apid)); }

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

void Scheduler::set_weighted(bool weighted) { impl_->state.set_weighted(weighted); }

void Scheduler::set_weight(UserId uid, double weight) { impl_->state.set_weight(uid, weight); }

void Scheduler::remember(UserId uid, double cpu_seconds, Duration age) {
  impl_->state.remember(uid, cpu_seconds * left_after(age, state().site().settings().half_life));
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
  impl_->state.set_measured_memory(impl_->find_launched(apid), use);
}

void Scheduler::report_time(Apid apid, Duration in_slices) {
  impl_->state.set_time_in_slices(impl_->find_launched(apid), in_slices);
}

void Scheduler::report_outside(const OutsideLoad& load) {
  impl_->state.set_outside_load(load.cpus, load.memory);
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

std::uint64_t Scheduler::version() const { return state().version(); }

const Timetable& Scheduler::timetable() const { return impl_->timetabler.timetable(); }

std::vector<std::vector<Apid>> Scheduler::parties() const {
  std::vector<std::vector<Apid>> parties = impl_->timetabler.listing();
  for (std::vector<Apid>& party : parties) std::ranges::sort(party);
  return parties;
}

std::vector<Apid> Scheduler::posted() const {
  const std::vector<PostedList::Entry>& entries = state().posted().entries();
  std::vector<Apid> apids(entries.size());
  std::ranges::transform(entries, apids.begin(), &PostedList::Entry::apid);
  return apids;
}

Treatment Scheduler::treatment(Apid apid) const {
  const Application& app = impl_->find(apid);
  const Timetable::Gang* listed = timetable().find(apid);
  Treatment treatment{.gang = listed != nullptr ? !listed->independent : !app.independent};
  if (state().lacks_weight(app)) return {.decided_by = DecidedBy::kernel};
  const bool overruled = state().sharing() == Sharing::none || (treatment.gang && app.independent);
  if (overruled) return treatment;
  const bool asked = app.posting.coupling != Coupling::measured;
  treatment.decided_by = asked ? DecidedBy::option : DecidedBy::measurement;
  return treatment;
}

const Places& Scheduler::places(Apid apid) const { return impl_->find(apid).places; }

bool Scheduler::displaced(Apid apid) const { return impl_->find(apid).displaced(); }

std::string Scheduler::reason(Apid apid) const {
  return impl_->explainer.reason(impl_->find(apid));
}

std::map<Apid, Estimate> Scheduler::estimates() const {
  std::map<Apid, Estimate> all;
  estimate_all(state(), timetable(), [&](Apid apid, const Estimate& each) { all[apid] = each; });
  return all;
}

std::pair<std::string, std::string> Scheduler::explain_wait(Apid apid) const {
  std::string when;
  estimate_all(state(), timetable(), [&](Apid other, const Estimate& each) {
    if (other == apid && each.start) when = "; " + describe_wait(each, state().now());
  });
  const Wait wait = impl_->explainer.wait(impl_->find(apid));
  return {wait.reason() + when, wait.sentence() + when};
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
