// Event loops, over Boost.Asio. A Timer or a Watch belongs to its loop's thread, and once it is
// destroyed its task is never called, so a task may safely point at the object that owns it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "config/units.h"

namespace psched::daemon {

using Task = std::function<void()>;

class Loop {
 public:
  Loop();
  ~Loop();

  // From any thread.
  void post(Task task);
  void stop();
  // Until stop(). A task that throws is logged, and the rest go on.
  void run();

 private:
  friend class Timer;
  friend class Watch;
  struct Context;
  std::unique_ptr<Context> context_;
};

class Timer {
 public:
  explicit Timer(Loop& loop);
  ~Timer();

  // Each replaces whatever was set before; no time just cancels that.
  void at(std::optional<Time> when, Task task);
  void after(Duration delay, Task task);
  void cancel() { at(std::nullopt, {}); }
  bool pending() const;

 private:
  struct Alarm;
  std::shared_ptr<Alarm> alarm_;
};

// Waits on a descriptor that stays somebody else's, and must outlive it.
class Watch {
 public:
  Watch(Loop& loop, int fd);
  Watch(Watch&&) noexcept = default;
  ~Watch() = default;

  // Each calls its task once.
  void when_readable(Task task);
  void when_writable(Task task);

 private:
  class Stream;
  std::shared_ptr<Stream> stream_;
};

// A thread with a loop of its own, for work that may block.
class Worker {
 public:
  explicit Worker(const char* name);
  // Finishes what has been posted.
  ~Worker();

  Loop& loop() { return loop_; }
  void post(Task task) { loop_.post(std::move(task)); }
  // The same, for an owner whose other members must outlive the thread's last task.
  void finish();

 private:
  Loop loop_;
  std::thread thread_;
};

}  // namespace psched::daemon
