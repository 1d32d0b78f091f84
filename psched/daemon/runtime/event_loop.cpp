#include "psched/daemon/runtime/event_loop.h"

#include <poll.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "kernel_iface/clock.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

namespace asio = boost::asio;

namespace {

class AsioAlarm final : public Loop::Alarm, public std::enable_shared_from_this<AsioAlarm> {
 public:
  explicit AsioAlarm(asio::io_context& io) : timer_(io) {}

  void set(std::optional<Time> when, Task task) override {
    task_ = std::move(task);
    if (std::exchange(when_, when) == when) return;
    if (!when) {
      timer_.cancel();
      return;
    }
    timer_.expires_at(*when);
    // Asio cannot take back a wait that has already expired, so the handler checks for itself.
    timer_.async_wait([weak = weak_from_this(), when](boost::system::error_code error) {
      const auto alarm = weak.lock();
      if (error || !alarm || alarm->when_ != when) return;
      alarm->when_.reset();
      std::exchange(alarm->task_, {})();
    });
  }
  bool pending() const override { return when_.has_value(); }

 private:
  asio::steady_timer timer_;
  std::optional<Time> when_;
  Task task_;
};

}  // namespace

struct EventLoop::Context {
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{io.get_executor()};
};

EventLoop::EventLoop() : context_(std::make_unique<Context>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::post(Task task) { asio::post(context_->io, std::move(task)); }

void EventLoop::stop() { context_->io.stop(); }

void EventLoop::run() {
  while (!context_->io.stopped()) {
    try {
      context_->io.run();
    } catch (const std::exception& error) {
      log::error("{}", error.what());
    }
  }
}

Time EventLoop::now() const { return kernel::now(); }

WallTime EventLoop::wall_now() const { return kernel::wall_now(); }

std::shared_ptr<Loop::Alarm> EventLoop::make_alarm() {
  return std::make_shared<AsioAlarm>(context_->io);
}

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

  // A pressure trigger tells only the first who asks, so this cannot be checked.
  void wait_for_urgent(Task task) {
    descriptor_.async_wait(
        asio::posix::descriptor_base::wait_error,
        [weak = weak_from_this(), task = std::move(task)](boost::system::error_code) {
          if (!weak.expired()) task();
        });
  }

 private:
  asio::posix::stream_descriptor descriptor_;
};

Watch::Watch(EventLoop& loop, int fd) : stream_(std::make_shared<Stream>(loop.context_->io, fd)) {}

void Watch::when_readable(Task task) { stream_->wait(POLLIN, std::move(task)); }

void Watch::when_writable(Task task) { stream_->wait(POLLOUT, std::move(task)); }

void Watch::when_urgent(Task task) { stream_->wait_for_urgent(std::move(task)); }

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
