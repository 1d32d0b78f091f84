#include "psched/daemon/slicing.h"

#include <algorithm>
#include <numeric>

#include "kernel_iface/clock.h"
#include "psched/daemon/log.h"

namespace psched::daemon {
namespace {

// Each time that the control thread wakes, it takes a CPU from some rank. So with short slices it
// hears of them only this often.
constexpr auto kDeafPeriod = std::chrono::milliseconds(47);

}  // namespace

Slicing::Slicing(Core& core, Lifecycle& lifecycle)
    : core_(core), lifecycle_(lifecycle), deaf_(core.loop), slicer_(core.loop, [this] {
        catch_up();
        core_.changed();
      }) {
  if (core.setup.backend.controls_memory() && core.setup.hardware.swap > 0) pager_.emplace();
}

// A gang whose apteam is still being made would only take a slice from somebody.
gang::Timetable Slicing::timetable_of_ready_gangs() const {
  gang::Timetable timetable = core_.scheduler.timetable();
  std::set<Apid> unready;
  std::erase_if(timetable.gangs, [&](const gang::Timetable::Gang& gang) {
    return core_.applications.at(gang.apid).phase != Phase::launched &&
           unready.insert(gang.apid).second;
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

std::uint64_t Slicing::send_orders(bool awaited) {
  if (awaited) catch_up();
  Requests requests = std::exchange(core_.for_slicer, {});
  Slicer::Order order{
      .loose = std::move(requests.loose),
      .hurried = std::move(requests.hurried),
      .freeze_deadline = std::chrono::milliseconds(core_.settings.freeze_deadline_ms)};
  // A gang may have begun to move since its turn was asked for.
  std::erase_if(order.hurried, [this](Apid apid) {
    Application* app = core_.find(apid);
    return app == nullptr || (app->move && (app->signalled_in_move = true));
  });
  if (gang::Timetable timetable = timetable_of_ready_gangs();
      timetable != sent_ || !order.loose.empty()) {
    order.timetable = sent_ = std::move(timetable);
  }
  order.awaited = awaited;
  if (order.timetable || !order.hurried.empty() || (awaited && !done(orders_sent_))) {
    orders_sent_ = slicer_.send(std::move(order));
  }
  watch_for_sleep();
  if (pager_) direct_pager();
  return orders_sent_;
}

void Slicing::watch_for_sleep() {
  std::set<Apid> contended;
  for (const gang::Timetable::Gang& gang : sent_.gangs) {
    if (gang.contended && core_.settings.run_beside_sleepers)
      contended.insert(contended.end(), gang.apid);
  }
  if (contended != contended_) core_.monitor.set_contended(contended_ = std::move(contended));
}

void Slicing::direct_pager() {
  const auto runs = [this](Apid apid) { return core_.applications.at(apid).gang->running(); };
  std::set<Apid> next;
  for (const gang::Timetable::Lane& lane : sent_.lanes) {
    const auto current = std::ranges::find_if(
        lane.parties, [&](const auto& party) { return std::ranges::all_of(party.gangs, runs); });
    if (current == lane.parties.end()) continue;
    const auto& party = current + 1 == lane.parties.end() ? lane.parties.front() : current[1];
    next.insert(party.gangs.begin(), party.gangs.end());
  }
  std::vector<Pager::Tenant> tenants;
  for (const gang::Timetable::Gang& gang : sent_.gangs) {
    const Application& app = core_.applications.at(gang.apid);
    const std::vector<Bytes> claims = app.claims();
    // A sleeper is thawed only in case it wakes, and has no more need of its pages than a waiter.
    tenants.push_back({.gang = app.gang,
                       .claim = std::accumulate(claims.begin(), claims.end(), Bytes{0}),
                       .running = app.gang->running() && !gang.asleep,
                       .runs_next = next.contains(gang.apid)});
  }
  pager_->follow(std::move(tenants));
}

void Slicing::catch_up() {
  const Slicer::Report report = slicer_.take_report();
  orders_done_ = report.orders_done;
  core_.slices.add(report, core_.counters);
  for (const Slicer::Turn& turn : report.turns) {
    Application* app = turn.thawed ? core_.find(turn.apid) : nullptr;
    if (app != nullptr) lifecycle_.start(*app);
  }
  if (!report.missed_deadline.empty() &&
      kernel::now() - missed_deadline_logged_ > std::chrono::minutes(1)) {
    missed_deadline_logged_ = kernel::now();
    log::warning("application {} did not freeze within {} ms, and the next gang ran regardless",
                 report.missed_deadline[0], core_.settings.freeze_deadline_ms);
  }
  if (report.turns.empty() || deaf_.pending()) return;
  deaf_.after(kDeafPeriod, [this] {
    if (slicer_.listen()) return;
    catch_up();
    core_.changed();
  });
}

bool Slicing::stuck(Duration patience) const { return slicer_.stuck(kernel::now(), patience); }

}  // namespace psched::daemon
