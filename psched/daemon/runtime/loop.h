// The control thread's clock and queue of tasks, as the services see them. EventLoop is the real
// one; unit tests use one whose time they set.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "config/units.h"
#include "psched/daemon/runtime/interface.h"

namespace psched::daemon {

using Task = std::function<void()>;

class Loop : public Interface {
 public:
  // What a Timer is made of.
  class Alarm : public Interface {
   public:
    virtual void set(std::optional<Time> when, Task task) = 0;
    virtual bool pending() const = 0;
  };

  virtual Time now() const = 0;
  virtual WallTime wall_now() const = 0;
  // Runs `task` after the present one. Any thread may call it.
  virtual void post(Task task) = 0;
  virtual std::shared_ptr<Alarm> make_alarm() = 0;
};

// It belongs to its loop's thread. Once it is destroyed its task is never called, so the task may
// point at the object that owns it.
class Timer {
 public:
  explicit Timer(Loop& loop) : loop_(loop), alarm_(loop.make_alarm()) {}

  // Each replaces whatever was set before; no time just cancels that.
  void at(std::optional<Time> when, Task task) { alarm_->set(when, std::move(task)); }
  void after(Duration delay, Task task) { at(loop_.now() + delay, std::move(task)); }
  void cancel() { at(std::nullopt, {}); }
  bool pending() const { return alarm_->pending(); }

 private:
  Loop& loop_;
  std::shared_ptr<Loop::Alarm> alarm_;
};

}  // namespace psched::daemon
