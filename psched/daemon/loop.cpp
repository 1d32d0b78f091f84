#include "psched/daemon/loop.h"

#include <poll.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "kernel_iface/clock.h"
#include "psched/daemon/log.h"

namespace psched::daemon {

namespace asio = boost::asio;

struct Loop::Context {
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{io.get_executor()};
};

Loop::Loop() : context_(std::make_unique<Context>()) {}
Loop::~Loop() = default;

void Loop::post(Task task) { asio::post(context_->io, std::move(task)); }

void Loop::stop() { context_->io.stop(); }

void Loop::run() {
  while (!context_->io.stopped()) {
    try {
      context_->io.run();
    } catch (const std::exception& error) {
      log::error("{}", error.what());
    }
  }
}

struct Timer::Alarm {
  explicit Alarm(asio::io_context& io) : timer(io) {}

  asio::steady_timer timer;
  std::optional<Time> when;
  Task task;
};

Timer::Timer(Loop& loop) : alarm_(std::make_shared<Alarm>(loop.context_->io)) {}
Timer::~Timer() = default;

void Timer::at(std::optional<Time> when, Task task) {
  alarm_->task = std::move(task);
  if (std::exchange(alarm_->when, when) == when) return;
  if (!when) {
    alarm_->timer.cancel();
    return;
  }
  alarm_->timer.expires_at(*when);
  // Asio cannot take back a wait that has already expired, so the handler checks for itself.
  alarm_->timer.async_wait([weak = std::weak_ptr(alarm_), when](boost::system::error_code error) {
    const auto alarm = weak.lock();
    if (error || !alarm || alarm->when != when) return;
    alarm->when.reset();
    std::exchange(alarm->task, {})();
  });
}

void Timer::after(Duration delay, Task task) { at(kernel::now() + delay, std::move(task)); }

bool Timer::pending() const { return alarm_->when.has_value(); }

class Watch::Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(asio::io_context& io, int fd) : descriptor_(io, fd) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { descriptor_.release(); }

  // Asio recycles a closed descriptor's state, and with it an event that is still on its way. Taken
  // at its word, that would announce the end of a process that lives, so each event is checked.
  void wait(short events, Task task) {
    using Base = asio::posix::descriptor_base;
    descriptor_.async_wait(
        events == POLLIN ? Base::wait_read : Base::wait_write,
        [weak = weak_from_this(), events, task = std::move(task)](boost::system::error_code) {
          auto stream = weak.lock();
          if (!stream) return;
          pollfd check{.fd = stream->descriptor_.native_handle(), .events = events};
          if (poll(&check, 1, 0) <= 0) return stream->wait(events, task);
          // The task may close the descriptor, and Asio must let go of it first.
          stream.reset();
          task();
        });
  }

 private:
  asio::posix::stream_descriptor descriptor_;
};

Watch::Watch(Loop& loop, int fd) : stream_(std::make_shared<Stream>(loop.context_->io, fd)) {}

void Watch::when_readable(Task task) { stream_->wait(POLLIN, std::move(task)); }

void Watch::when_writable(Task task) { stream_->wait(POLLOUT, std::move(task)); }

Worker::Worker(const char* name)
    : thread_([this, name] {
        pthread_setname_np(pthread_self(), name);
        loop_.run();
      }) {}

Worker::~Worker() { finish(); }

void Worker::finish() {
  if (!thread_.joinable()) return;
  post([this] { loop_.stop(); });
  thread_.join();
}

}  // namespace psched::daemon
