#include "psched/daemon/slicing/slicer_link.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// Each time that the control thread wakes, it takes a CPU from some rank. So with short slices it
// hears of them only this often.
constexpr auto kListenPeriod = std::chrono::milliseconds(47);

}  // namespace

SlicerLink::SlicerLink(Dependencies dependencies) : use_(dependencies), next_listen_(use_.loop) {
  use_.apps.on_removal([this](Apid apid) { costs_.forget(apid); });
  use_.slicer.on_news([this] {
    catch_up();
    use_.changes.note();
  });
}

// A gang whose apteam is still being made would only take a slice from somebody.
gang::Timetable SlicerLink::timetable_of_ready_gangs() const {
  gang::Timetable timetable = use_.scheduler.timetable();
  std::set<Apid> unready;
  std::erase_if(timetable.gangs, [&](const gang::Timetable::Gang& gang) {
    return !is_sliced(use_.apps.all().at(gang.apid).state()) && unready.insert(gang.apid).second;
  });
  if (unready.empty()) return timetable;
  for (gang::Timetable::Lane& lane : timetable.lanes) {
    for (gang::Timetable::Party& party : lane.parties) {
      const auto is_unready = [&](Apid apid) { return unready.contains(apid); };
      party.residents -= static_cast<unsigned>(
          std::count_if(party.gangs.begin(), party.gangs.begin() + party.residents, is_unready));
      std::erase_if(party.gangs, is_unready);
    }
    std::erase_if(lane.parties, [](const auto& party) { return party.residents == 0; });
  }
  return timetable;
}

std::uint64_t SlicerLink::send_orders(bool awaited) {
  if (awaited) catch_up();
  SliceRequests::Batch requests = use_.requests.take();
  Slicer::Order order{
      .maybe_running = std::move(requests.maybe_running),
      .wanting_slice_now = std::move(requests.wanting_slice_now),
      .freeze_deadline = std::chrono::milliseconds(use_.settings.freeze_deadline_ms)};
  const bool outside_changed = follow_outside(order);
  if (gang::Timetable timetable = timetable_of_ready_gangs();
      timetable != sent_ || !order.maybe_running.empty() || outside_changed) {
    gang::Timetable& ordered = order.timetable.emplace(sent_ = std::move(timetable));
    if (outside_gang_) add_outside_gang(ordered, outside_turn_);
  }
  order.awaited = awaited;
  if (order.timetable || !order.wanting_slice_now.empty() || (awaited && !done(orders_sent_))) {
    orders_sent_ = use_.slicer.send(std::move(order));
  }
  // A thaw that came in mid-move was passed over, and a gang that runs while it moves gets no
  // other.
  for (const gang::Timetable::Gang& gang : sent_.gangs) {
    const Application* app = use_.apps.find_sliced(gang.apid);
    if (app != nullptr && app->gang->running()) start_if_ready(gang.apid);
  }
  direct_monitor();
  use_.floater.follow(sent_);
  if (use_.pager != nullptr) direct_pager();
  return orders_sent_;
}

// Its Start names its places, so it has to wait for the end of a move.
void SlicerLink::start_if_ready(Apid apid) {
  const Application* app = use_.apps.find(apid);
  if (app != nullptr && app->state() == State::ready && !app->move)
    use_.lifecycle.feed(apid, Event::thawed);
}

// Returns whether that calls for a new timetable.
bool SlicerLink::follow_outside(Slicer::Order& order) {
  const GangPtr& gang = use_.outside.gang();
  const auto turn = gang ? use_.scheduler.outside_turn() : std::nullopt;
  const bool replaced = std::exchange(outside_gang_, gang) != gang;
  if (replaced && gang) order.maybe_running.push_back(gang);
  return std::exchange(outside_turn_, turn) != turn || replaced;
}

void SlicerLink::direct_monitor() {
  std::map<Apid, Company> company;
  for (const gang::Timetable::Gang& gang : sent_.gangs) {
    if (!gang.crowded && !gang.contended && !outside_gang_) continue;
    company[gang.apid] = {.takes_turns = gang.contended || outside_gang_,
                          .shares_cpus = gang.independent,
                          .sleep_matters = use_.settings.run_beside_sleepers};
  }
  if (company != company_) use_.monitor.set_company(company_ = std::move(company));
}

void SlicerLink::report_costs(const Slicer::Handover& handover) {
  for (const Apid apid : handover.outgoing) {
    if (use_.apps.find_sliced(apid) == nullptr) continue;
    if (const auto cost = costs_.add(apid, handover.cost))
      use_.scheduler.report_switch_cost(apid, *cost);
  }
}

void SlicerLink::direct_pager() const {
  const auto runs = [this](Apid apid) { return use_.apps.all().at(apid).gang->running(); };
  std::set<Apid> next;
  for (const gang::Timetable::Lane& lane : sent_.lanes) {
    const auto current = std::ranges::find_if(
        lane.parties, [&](const auto& party) { return std::ranges::all_of(party.gangs, runs); });
    if (current == lane.parties.end()) continue;
    const auto& party = current + 1 == lane.parties.end() ? lane.parties.front() : current[1];
    next.insert(party.gangs.begin(), party.gangs.end());
  }
  std::vector<Pager::Member> members;
  for (const gang::Timetable::Gang& gang : sent_.gangs) {
    const Application& app = use_.apps.all().at(gang.apid);
    const std::vector<Bytes> claims = app.memory_claims();
    // A sleeper is thawed only in case it wakes, and has no more need of its pages than a waiter.
    members.push_back({.gang = app.gang,
                       .claim = std::accumulate(claims.begin(), claims.end(), Bytes{0}),
                       .running = app.gang->running() && !gang.asleep,
                       .runs_next = next.contains(gang.apid)});
  }
  use_.pager->follow(std::move(members));
}

void SlicerLink::catch_up() {
  const Slicer::Report report = use_.slicer.take_report();
  orders_done_ = report.orders_done;
  use_.log.add(report);
  for (const Slicer::Handover& handover : report.handovers) report_costs(handover);
  for (const Slicer::Turn& turn : report.turns) {
    if (turn.thawed) start_if_ready(turn.apid);
  }
  if (!report.missed_deadline.empty() && report.missed_deadline[0] != gang::kOutsideGang &&
      use_.loop.now() - missed_deadline_logged_ > std::chrono::minutes(1)) {
    missed_deadline_logged_ = use_.loop.now();
    log::warning("application {} did not freeze within {} ms, and the next gang ran regardless",
                 report.missed_deadline[0], use_.settings.freeze_deadline_ms);
  }
  if (report.turns.empty() || next_listen_.pending()) return;
  next_listen_.after(kListenPeriod, [this] {
    if (use_.slicer.listen()) return;
    catch_up();
    use_.changes.note();
  });
}

}  // namespace psched::daemon
