#include "agenda.h"

#include <utility>

namespace psched::daemon::simulation {

void Agenda::when(Condition condition, Task task) {
  waiting_.emplace_back(std::move(condition), std::move(task));
}

bool Agenda::step(Time end) {
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    if (!next->first()) {
      ++next;
      continue;
    }
    after({}, std::move(next->second));
    next = waiting_.erase(next);
  }
  if (due_.empty() || due_.begin()->first > end) {
    now_ = end;
    return false;
  }
  const auto event = due_.extract(due_.begin());
  now_ = event.key();
  fingerprint_ = fingerprint_ * 31 + now_.time_since_epoch().count();
  event.mapped()();
  return true;
}

// Where the daemon logs, so that the two are read in order.
void Agenda::print(const std::string& line) const {
  fmt::print(stderr, "{:11.6f} {}\n", to_seconds(now_ - kStart), line);
}

Thread::Thread(Agenda& agenda, Duration slowest_pace, Condition runnable)
    : agenda_(agenda),
      pace_(slowest_pace / agenda.dice.one_of({1, 10, 100})),
      runnable_(std::move(runnable)) {}

void Thread::post(Task task) {
  tasks_.push_back(std::move(task));
  if (tasks_.size() == 1) schedule();
}

void Thread::clear() {
  tasks_.clear();
  ++clearances_;
}

void Thread::schedule() {
  const Duration delay = agenda_.dice.up_to(agenda_.dice.one_in(30) ? pace_ * 50 : pace_);
  agenda_.after(delay, [this, then = clearances_] {
    if (then == clearances_) run_next();
  });
}

void Thread::run_next() {
  if (runnable_ && !runnable_()) {
    return agenda_.when(runnable_, [this, then = clearances_] {
      if (then == clearances_) schedule();
    });
  }
  const Task task = std::move(tasks_.front());
  tasks_.pop_front();
  if (!tasks_.empty()) schedule();
  task();
}

}  // namespace psched::daemon::simulation
