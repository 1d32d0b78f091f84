#include "psched/daemon/slicing/slicer_link.h"

#include <algorithm>
#include <bit>
#include <set>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// Each time that the control thread wakes, it takes a CPU from some rank. So with short slices it
// hears of them only this often.
constexpr auto kListenPeriod = std::chrono::milliseconds(47);

}  // namespace

SlicerLink::SlicerLink(Dependencies dependencies) : deps_(dependencies), next_listen_(deps_.loop) {
  deps_.apps.on_removal([this](Apid apid) { costs_.forget(apid); });
  deps_.slicer.on_news([this] {
    catch_up();
    deps_.changes.note();
  });
}

// A gang whose apteam is still being made would only take a slice from somebody, so the slicer
// hears of it later.
gang::TimetableChanges SlicerLink::take_changes() {
  const gang::TimetableChanges all = deps_.scheduler.take_timetable_changes();
  unsent_.insert(all.gone.begin(), all.gone.end());
  for (const gang::Timetable::Gang& gang : all.gangs) unsent_.insert(gang.apid);

  gang::TimetableChanges changes;
  std::erase_if(unsent_, [&](Apid apid) {
    const gang::Timetable::Gang* gang = deps_.scheduler.timetable().find(apid);
    const bool is_ready = gang != nullptr && deps_.apps.find_sliced(apid) != nullptr;
    if (is_ready) {
      changes.gangs.push_back(*gang);
    } else if (sent_.find(apid) != nullptr) {
      changes.gone.push_back(apid);
    }
    return is_ready || gang == nullptr;
  });
  if (all.lanes || !changes.empty()) {
    if (auto lanes = lanes_of_ready_gangs(); lanes != sent_.lanes) changes.lanes = std::move(lanes);
  }
  changes.apply_to(sent_);
  return changes;
}

std::vector<gang::Timetable::Lane> SlicerLink::lanes_of_ready_gangs() const {
  std::vector<gang::Timetable::Lane> lanes = deps_.scheduler.timetable().lanes;
  if (unsent_.empty()) return lanes;
  const auto is_unready = [this](Apid apid) { return unsent_.contains(apid); };
  for (gang::Timetable::Lane& lane : lanes) {
    for (gang::Timetable::Party& party : lane.parties) {
      party.residents -= static_cast<unsigned>(
          std::count_if(party.gangs.begin(), party.gangs.begin() + party.residents, is_unready));
      std::erase_if(party.gangs, is_unready);
    }
    std::erase_if(lane.parties, [](const auto& party) { return party.residents == 0; });
  }
  return lanes;
}

std::uint64_t SlicerLink::send_orders(bool awaited) {
  if (awaited) catch_up();
  SliceRequests::Batch requests = deps_.requests.take();
  Slicer::Order order{
      .changes = take_changes(),
      .maybe_running = std::move(requests.maybe_running),
      .wanting_slice_now = std::move(requests.wanting_slice_now),
      .freeze_deadline = std::chrono::milliseconds(deps_.settings.freeze_deadline_ms),
      .awaited = awaited};
  std::erase_if(order.maybe_running,
                [this](const GangPtr& gang) { return sent_.find(gang->apid()) == nullptr; });
  const gang::TimetableChanges changes = order.changes;
  follow_outside(order);
  if (!order.changes.empty() || !order.maybe_running.empty() || !order.wanting_slice_now.empty() ||
      (awaited && !done(orders_sent_))) {
    orders_sent_ = deps_.slicer.send(std::move(order));
  }
  start_thawed(changes);
  direct_monitor(changes);
  deps_.floater.follow(sent_, changes);
  if (deps_.pager != nullptr) direct_pager();
  return orders_sent_;
}

// A thaw that came in mid-move was passed over, and a gang that runs while it moves gets no other.
void SlicerLink::start_thawed(const gang::TimetableChanges& changes) {
  for (const gang::Timetable::Gang& gang : changes.gangs) unstarted_.insert(gang.apid);
  std::erase_if(unstarted_, [this](Apid apid) {
    const Application* app = deps_.apps.find(apid);
    if (app == nullptr || app->state() != State::ready) return true;
    if (app->gang->running()) start_if_ready(apid);
    return false;
  });
}

// Its Start names its places, so it has to wait for the end of a move.
void SlicerLink::start_if_ready(Apid apid) {
  const Application* app = deps_.apps.find(apid);
  if (app != nullptr && app->state() == State::ready && !app->move)
    deps_.lifecycle.feed(apid, Event::thawed);
}

void SlicerLink::follow_outside(Slicer::Order& order) {
  const GangPtr& gang = deps_.outside.gang();
  const auto turn = gang ? deps_.scheduler.outside_turn() : std::nullopt;
  const bool replaced = std::exchange(outside_gang_, gang) != gang;
  const bool turn_changed = std::exchange(outside_turn_, turn) != turn;
  gang::TimetableChanges& changes = order.changes;
  if (!replaced && !turn_changed && (!gang || changes.empty())) return;
  changes.lanes = sent_.lanes;
  if (!gang) return changes.gone.push_back(gang::kOutsideGang);
  changes.gangs.push_back(add_outside_gang(sent_, turn, *changes.lanes));
  if (replaced) order.maybe_running.push_back(gang);
}

void SlicerLink::direct_monitor(const gang::TimetableChanges& changes) {
  const Contention common{.takes_turns = outside_gang_ != nullptr,
                          .sleep_matters = deps_.settings.run_beside_sleepers};
  const bool all_changed = std::exchange(common_contention_, common) != common;
  std::map<Apid, std::optional<Contention>> changed;
  for (const Apid apid : changes.gone) changed[apid].reset();
  for (const gang::Timetable::Gang& gang : all_changed ? sent_.gangs : changes.gangs) {
    std::optional<Contention>& contention = changed[gang.apid];
    if (!gang.crowded && !gang.contended && !common.takes_turns) continue;
    contention = {.takes_turns = gang.contended || common.takes_turns,
                  .shares_cpus = gang.independent,
                  .sleep_matters = common.sleep_matters};
  }
  if (!changed.empty()) deps_.monitor.set_contention(std::move(changed));
  const Bytes step = std::bit_floor(deps_.scheduler.unwatched_growth());
  if (std::exchange(growth_step_, step) != step) deps_.monitor.set_growth_step(step);
}

void SlicerLink::report_costs(const Slicer::Handover& handover) {
  for (const Apid apid : handover.outgoing) {
    if (deps_.apps.find_sliced(apid) == nullptr) continue;
    if (const auto cost = costs_.add(apid, handover.cost))
      deps_.scheduler.report_switch_cost(apid, *cost);
  }
}

void SlicerLink::direct_pager() const {
  const auto runs = [this](Apid apid) { return deps_.apps.all().at(apid).gang->running(); };
  std::set<Apid> next;
  for (const gang::Timetable::Lane& lane : sent_.lanes) {
    const auto current = std::ranges::find_if(
        lane.parties, [&](const auto& party) { return std::ranges::all_of(party.gangs, runs); });
    if (current == lane.parties.end()) continue;
    const auto& party = current + 1 == lane.parties.end() ? lane.parties.front() : current[1];
    next.insert(party.gangs.begin(), party.gangs.end());
  }
  const bool is_exceeded = deps_.scheduler.memory_budget().exceeded;
  std::vector<Pager::Member> members;
  for (const gang::Timetable::Gang& gang : sent_.gangs) {
    const Application& app = deps_.apps.all().at(gang.apid);
    // A sleeper is thawed only in case it wakes, and has no more need of its pages than a waiter.
    const bool running = app.gang->running() && !gang.asleep;
    // One without -m that is larger than the machine can only go on by swapping.
    members.push_back({.gang = app.gang,
                       .claim = app.claimed_memory(),
                       .running = running,
                       .runs_next = next.contains(gang.apid),
                       .locked = running && (!is_exceeded || app.claimed_memory() > 0),
                       .parked = deps_.scheduler.is_in_swap(gang.apid)});
  }
  deps_.pager->follow(std::move(members));
}

void SlicerLink::catch_up() {
  const Slicer::Report report = deps_.slicer.take_report();
  orders_done_ = report.orders_done;
  deps_.log.add(report);
  for (const Slicer::Handover& handover : report.handovers) report_costs(handover);
  for (const Slicer::Turn& turn : report.turns) {
    if (turn.thawed) start_if_ready(turn.apid);
  }
  if (!report.missed_deadline.empty() && report.missed_deadline[0] != gang::kOutsideGang &&
      deps_.loop.now() - missed_deadline_logged_ > std::chrono::minutes(1)) {
    missed_deadline_logged_ = deps_.loop.now();
    log::warning("application {} did not freeze within {} ms, and the next gang ran regardless",
                 report.missed_deadline[0], deps_.settings.freeze_deadline_ms);
  }
  if (report.turns.empty() || next_listen_.pending()) return;
  next_listen_.after(kListenPeriod, [this] {
    if (deps_.slicer.listen()) return;
    catch_up();
    deps_.changes.note();
  });
}

}  // namespace psched::daemon
