// Simulated time, and the threads that run in it.
#pragma once

#include <fmt/format.h>

#include <deque>
#include <list>
#include <map>

#include "dice.h"
#include "psched/daemon/runtime/loop.h"

namespace psched::daemon::simulation {

using namespace std::chrono_literals;
using Condition = std::function<bool()>;

// Ends a seed as failed. It is no std::exception, so that the daemon cannot catch it.
struct Violation {
  std::string text;
};

template <class... Args>
void require(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw Violation{fmt::format(otherwise, std::forward<Args>(args)...)};
}

class Agenda {
 public:
  Agenda(std::uint64_t seed, bool traces) : dice(seed), traces_(traces) {}

  Time now() const { return now_; }
  WallTime wall_now() const { return WallTime(std::chrono::days(20'000) + (now_ - Time())); }
  void after(Duration delay, Task task) { due_.emplace(now_ + delay, std::move(task)); }
  // Runs `task` once, as soon as the condition holds.
  void when(Condition condition, Task task);
  // Runs what is due next. False if nothing is due until `end`, which is the time then.
  bool step(Time end);

  bool traces() const { return traces_; }
  template <class... Args>
  void trace(fmt::format_string<Args...> text, Args&&... args) const {
    if (traces_) print(fmt::format(text, std::forward<Args>(args)...));
  }
  // Of the moments of all events so far. Two runs of a seed must agree on it.
  std::uint64_t fingerprint() const { return fingerprint_; }

  Dice dice;

 private:
  static constexpr Time kStart{1h};

  void print(const std::string& line) const;

  bool traces_;
  Time now_ = kStart;
  std::multimap<Time, Task> due_;
  std::list<std::pair<Condition, Task>> waiting_;
  std::uint64_t fingerprint_ = 0;
};

// Runs its tasks in order, and promises nothing else. It has a pace of its own, and now and then
// falls far behind that, as on a busy machine.
class Thread {
 public:
  Thread(Agenda& agenda, Duration slowest_pace, Condition runnable = {});

  void post(Task task);
  // As when its process dies.
  void clear();

 private:
  void schedule();
  void run_next();

  Agenda& agenda_;
  Duration pace_;
  Condition runnable_;
  std::deque<Task> tasks_;
  unsigned clearances_ = 0;
};

}  // namespace psched::daemon::simulation
