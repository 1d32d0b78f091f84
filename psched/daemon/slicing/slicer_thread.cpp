#include "psched/daemon/slicing/slicer_thread.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <mutex>

#include "config/error.h"
#include "kernel_iface/clock.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

constexpr Duration kFirstReview = std::chrono::milliseconds(1);

template <class T>
void move_onto(std::vector<T>& list, std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
  more.clear();
}

void write_weight(const std::string& group, unsigned weight) {
  const kernel::CpuControl control{kernel::Cgroup(group)};
  weight == WeightTree::kIdle ? control.make_idle() : control.set_weight(weight);
}

}  // namespace

SlicerThread::SlicerThread(Loop& loop)
    : loop_(loop), wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), weights_(write_weight) {
  if (!wakeup_) throw_errno("cannot make an eventfd");
  thread_ = std::thread([this] { run(); });
}

std::uint64_t SlicerThread::send(Order order) {
  {
    const std::scoped_lock lock(mutex_);
    inbox_.push_back(std::move(order));
    due_ = std::min(due_.load(), kernel::now());
  }
  eventfd_write(wakeup_.get(), 1);
  return ++orders_sent_;
}

Slicer::Report SlicerThread::take_report() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(outbox_, {.orders_done = outbox_.orders_done});
}

bool SlicerThread::listen() {
  const std::scoped_lock lock(mutex_);
  return listening_ = outbox_.turns.empty();
}

SlicerThread::~SlicerThread() {
  stopping_ = true;
  eventfd_write(wakeup_.get(), 1);
  thread_.join();
}

bool SlicerThread::stuck(Time now, Duration limit) const { return due_.load() < now - limit; }

void SlicerThread::run() {
  pthread_setname_np(pthread_self(), "slicer");
  if (!kernel::run_in_real_time()) {
    log::info("slicing without real-time priority, so switches may be a few milliseconds late");
  }
  while (!stopping_) {
    std::vector<Order> orders;
    {
      const std::scoped_lock lock(mutex_);
      orders.swap(inbox_);
    }
    const bool awaited = std::ranges::any_of(orders, &Order::awaited);
    const std::vector<Apid> maybe_running = take_in(orders);
    gang::Switch change = rotation_.advance(kernel::now() - spent_switching_, kernel::wall_now());
    complete(change, maybe_running);
    carry_out(change);
    for (const Apid apid : maybe_running) gang_of(apid).release_brake();
    hand_in_report(std::exchange(first_slice_given_, false) || awaited);
    std::optional<Time> next = next_switch();
    if (const auto review = review_core_dumps()) next = std::min(*review, next.value_or(*review));
    sleep_until(next);
  }
}

// Returns the gangs that may be running, as far as they are in the timetable.
std::vector<Apid> SlicerThread::take_in(const std::vector<Order>& orders) {
  std::vector<Apid> maybe_running;
  for (const Order& order : orders) {
    freeze_deadline_ = order.freeze_deadline;
    for (const GangPtr& gang : order.maybe_running) {
      maybe_running.push_back(gang->apid());
      members_.try_emplace(maybe_running.back(), gang, weights_);
    }
    for (const Apid apid : order.changes.gone) members_.erase(apid);
    for (const gang::Timetable::Gang& gang : order.changes.gangs) {
      if (throttle_of(gang.apid).follow(gang)) maybe_running.push_back(gang.apid);
    }
    if (!order.changes.empty()) rotation_.follow(order.changes);
    for (const Apid apid : order.wanting_slice_now) {
      if (members_.contains(apid)) rotation_.request_slice(apid);
    }
    ++report_.orders_done;
  }
  std::erase_if(maybe_running, [&](Apid apid) { return !members_.contains(apid); });
  return maybe_running;
}

// Adds the gangs that have to be frozen although the rotation does not say so.
void SlicerThread::complete(gang::Switch& change, const std::vector<Apid>& maybe_running) {
  const auto cannot_fill = [this](Apid apid) { return !throttle_of(apid).can_fill(); };
  std::ranges::copy_if(change.fill, back_inserter(change.freeze), cannot_fill);
  std::erase_if(change.fill, cannot_fill);
  for (const Apid apid : maybe_running) {
    const auto listed =
        std::ranges::count(change.thaw, apid) + std::ranges::count(change.fill, apid);
    if (listed == 0 && gang_of(apid).mode() == gang::Mode::frozen) change.freeze.push_back(apid);
  }
}

void SlicerThread::carry_out(const gang::Switch& change) {
  const Time began = kernel::now();
  const auto runs = [this](Apid apid) { return gang_of(apid).running(); };
  std::vector<Apid> outgoing;
  std::ranges::copy_if(change.freeze, back_inserter(outgoing), runs);
  std::ranges::copy_if(change.fill, back_inserter(outgoing), runs);
  const Duration unseen = unseen_cost(change);

  // A thread has to run in order to stop.
  weigh(change.freeze, gang::Mode::running);
  if (!change.freeze.empty()) weights_.apply();
  // The old gangs stop first: a rank that spins would take CPU time from the new ones.
  for (const Apid apid : change.freeze) {
    if (throttle_of(apid).freeze()) core_dump_reviews_[apid] = kernel::now() + kFirstReview;
  }
  await_freeze(change.freeze, began);
  weigh(change.freeze, gang::Mode::frozen);
  weigh(change.fill, gang::Mode::filling);
  weigh(change.thaw, gang::Mode::running);
  weights_.apply();
  for (const Apid apid : change.fill) throttle_of(apid).thaw_into(gang::Mode::filling);
  const Time stopped = kernel::now();
  for (const Apid apid : change.thaw) throttle_of(apid).thaw_into(gang::Mode::running);
  const Time thawed = kernel::now();
  spent_switching_ += thawed - began;

  for (const Apid apid : outgoing) report_.turns.push_back({apid, false, stopped});
  for (const Apid apid : change.thaw) {
    report_.turns.push_back({apid, true, thawed});
    if (!std::exchange(members_.at(apid).has_run, true)) first_slice_given_ = true;
  }
  if (outgoing.empty() || change.thaw.empty()) return;
  report_.handovers.push_back(
      {thawed, thawed - began, thawed - began + unseen, std::move(outgoing)});
}

void SlicerThread::weigh(const std::vector<Apid>& gangs, gang::Mode mode) {
  for (const Apid apid : gangs) throttle_of(apid).weigh_for(mode);
}

// A thread that has been made idle keeps its CPU until the kernel's next tick. A coupled gang that
// comes in stands still until the last of them has gone.
Duration SlicerThread::unseen_cost(const gang::Switch& change) {
  const auto is_coupled = [this](Apid apid) {
    return !rotation_.timetable().find(apid)->independent;
  };
  const bool waits = !change.fill.empty() && std::ranges::any_of(change.thaw, is_coupled);
  return waits ? kernel::tick_length() : Duration{};
}

// The kernel's own notice of a freeze comes milliseconds late when they are frequent, so we look.
// Sleeping between looks also lends our CPU to a task that needs it in order to stop.
void SlicerThread::await_freeze(std::vector<Apid> unconfirmed, Time began) {
  constexpr Duration kShortestPause{20};
  while (true) {
    std::erase_if(unconfirmed, [&](Apid apid) { return gang_of(apid).team().freezer().frozen(); });
    const Duration waited = kernel::now() - began;
    if (unconfirmed.empty() || waited >= freeze_deadline_) break;
    std::this_thread::sleep_for(
        std::min(std::max(kShortestPause, waited / 8), freeze_deadline_ - waited));
  }
  move_onto(report_.missed_deadline, unconfirmed);
}

// Returns when the next is due.
std::optional<Time> SlicerThread::review_core_dumps() {
  std::optional<Time> soonest;
  for (auto each = core_dump_reviews_.begin(); each != core_dump_reviews_.end();) {
    auto& [apid, due] = *each;
    if (due <= kernel::now()) {
      const std::optional<Duration> pause = members_.contains(apid)
                                                ? gang_of(apid).team().freezer().review_core_dumps()
                                                : std::nullopt;
      if (!pause) {
        each = core_dump_reviews_.erase(each);
        continue;
      }
      due = kernel::now() + *pause;
    }
    soonest = std::min(due, soonest.value_or(due));
    ++each;
  }
  return soonest;
}

void SlicerThread::hand_in_report(bool urgent) {
  {
    const std::scoped_lock lock(mutex_);
    if (!report_.turns.empty() && std::exchange(listening_, false)) urgent = true;
    outbox_.orders_done = report_.orders_done;
    move_onto(outbox_.turns, report_.turns);
    move_onto(outbox_.handovers, report_.handovers);
    move_onto(outbox_.missed_deadline, report_.missed_deadline);
    if (inbox_.empty()) due_ = next_switch().value_or(Time::max());
  }
  if (urgent) loop_.post([this] { news_(); });
}

std::optional<Time> SlicerThread::next_switch() const {
  const std::optional<Time> when = rotation_.next_switch();
  return when ? std::optional(*when + spent_switching_) : std::nullopt;
}

void SlicerThread::sleep_until(std::optional<Time> when) {
  // Even if the rotation is overdue: a real-time thread that never sleeps would own its CPU.
  constexpr Duration kShortestSleep{50};
  timespec span{};
  if (when) {
    const auto left = std::max(*when - kernel::now(), kShortestSleep).count();
    span = {.tv_sec = left / 1'000'000, .tv_nsec = left % 1'000'000 * 1000};
  }
  pollfd watched{.fd = wakeup_.get(), .events = POLLIN};
  eventfd_t wakeups = 0;
  if (ppoll(&watched, 1, when ? &span : nullptr, nullptr) > 0)
    eventfd_read(wakeup_.get(), &wakeups);
}

}  // namespace psched::daemon
