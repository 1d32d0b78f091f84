#include "lagging_slicer.h"

#include <utility>

namespace psched::daemon::simulation {

std::uint64_t LaggingSlicer::send(Order order) {
  inbox_.push_back(std::move(order));
  wake();
  return ++orders_sent_;
}

Slicer::Report LaggingSlicer::take_report() {
  return std::exchange(outbox_, {.orders_done = outbox_.orders_done});
}

void LaggingSlicer::wake() {
  if (!std::exchange(awake_, true)) thread_.post([this] { make_round(); });
}

// The control thread may run between the freezes, the thaws and the report.
void LaggingSlicer::make_round() {
  sleep_.reset();
  urgent_ = std::ranges::any_of(inbox_, &Order::awaited);
  const std::vector<Apid> maybe_running = take_in(std::exchange(inbox_, {}));
  const gang::Switch change = rotation_.advance(agenda_.now(), agenda_.wall_now());
  for (const Apid apid : maybe_running) {
    const auto listed =
        std::ranges::count(change.thaw, apid) + std::ranges::count(change.fill, apid);
    if (listed == 0 && members_.at(apid).gang->mode() == gang::Mode::frozen)
      set_mode(apid, gang::Mode::frozen);
  }
  for (const Apid apid : change.freeze) set_mode(apid, gang::Mode::frozen);
  thread_.post([this, change] {
    for (const Apid apid : change.fill) set_mode(apid, gang::Mode::filling);
    for (const Apid apid : change.thaw) set_mode(apid, gang::Mode::running);
  });
  thread_.post([this] { hand_in_report(); });
}

std::vector<Apid> LaggingSlicer::take_in(const std::vector<Order>& orders) {
  std::vector<Apid> maybe_running;
  for (const Order& order : orders) {
    for (const GangPtr& gang : order.maybe_running) {
      maybe_running.push_back(gang->apid());
      members_.try_emplace(gang->apid(), Member{gang});
    }
    for (const Apid apid : order.changes.gone) members_.erase(apid);
    for (const gang::Timetable::Gang& gang : order.changes.gangs)
      require(members_.contains(gang.apid), "the slicer was never given gang {}", gang.apid);
    if (!order.changes.empty()) rotation_.follow(order.changes);
    require(members_.size() == rotation_.timetable().gangs.size(),
            "the slicer has a gang that is not in its timetable");
    for (const Apid apid : order.wanting_slice_now) rotation_.request_slice(apid);
    ++report_.orders_done;
  }
  std::erase_if(maybe_running, [this](Apid apid) { return !members_.contains(apid); });
  return maybe_running;
}

void LaggingSlicer::set_mode(Apid apid, gang::Mode mode) {
  constexpr std::array kVerbs{"freezes", "lets fill", "runs"};
  const bool runs = mode == gang::Mode::running;
  const bool freezes = mode == gang::Mode::frozen;
  agenda_.trace("slicer {} {}", kVerbs.at(runs ? 2 : !freezes), apid);
  Member& member = members_.at(apid);
  Gang& gang = *member.gang;
  if (runs || gang.running()) report_.turns.push_back({apid, runs, agenda_.now()});
  if (runs && !std::exchange(member.has_run, true)) urgent_ = true;
  if (freezes) gang.team().freezer().freeze();
  if (!freezes && gang.mode() == gang::Mode::frozen) gang.team().freezer().thaw();
  gang.set_mode(mode, agenda_.now());
}

void LaggingSlicer::hand_in_report() {
  if (!report_.turns.empty() && std::exchange(listening_, false)) urgent_ = true;
  outbox_.orders_done = report_.orders_done;
  std::ranges::copy(std::exchange(report_.turns, {}), back_inserter(outbox_.turns));
  if (urgent_) daemon_.post(news_);
  awake_ = false;
  if (!inbox_.empty()) return wake();
  if (const std::optional<Time> next = rotation_.next_switch()) {
    sleep_ = std::make_shared<int>();
    agenda_.after(std::max<Duration>(*next - agenda_.now(), 50us),
                  [this, sleep = std::weak_ptr(sleep_)] {
                    if (!sleep.expired()) wake();
                  });
  }
}

}  // namespace psched::daemon::simulation
