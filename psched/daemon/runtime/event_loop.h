// The real event loops, over Boost.Asio. A Watch belongs to its loop's thread, and once it is
// destroyed its task is never called, so the task may point at the object that owns it.
#pragma once

#include <memory>
#include <thread>
#include <utility>

#include "psched/daemon/runtime/loop.h"

namespace psched::daemon {

class EventLoop final : public Loop {
 public:
  EventLoop();
  ~EventLoop() override;

  Time now() const override;
  WallTime wall_now() const override;
  void post(Task task) override;
  std::shared_ptr<Alarm> make_alarm() override;

  // Until stop(), which any thread may call. A task that throws is logged, and the rest go on.
  void run();
  void stop();

 private:
  friend class Watch;
  struct Context;
  std::unique_ptr<Context> context_;
};

// Waits on a descriptor that stays somebody else's, and must outlive it.
class Watch {
 public:
  Watch(EventLoop& loop, int fd);
  Watch(Watch&&) noexcept = default;
  ~Watch() = default;

  // Each calls its task once.
  void when_readable(Task task);
  void when_writable(Task task);
  // POLLPRI. The task may be called for nothing.
  void when_urgent(Task task);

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

  EventLoop& loop() { return loop_; }
  void post(Task task) { loop_.post(std::move(task)); }
  // The same, for an owner whose other members must outlive the thread's last task.
  void finish();

 private:
  EventLoop loop_;
  std::thread thread_;
};

}  // namespace psched::daemon
