// One turn of an event loop: say what to wait for, then wait. aprun and its shepherd fork and must
// start within a millisecond, which rules out Asio.
#pragma once

#include <poll.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "config/units.h"

namespace psched::launch {

class Poller {
 public:
  // A negative descriptor is never ready.
  void watch(int fd, std::function<void()> on_ready, short events = POLLIN) {
    if (fd < 0) return;
    watched_.push_back({.fd = fd, .events = events});
    handlers_.push_back(std::move(on_ready));
  }

  void wake_within(Duration span) {
    limit_ = std::max(std::min(span, limit_.value_or(span)), Duration::zero());
  }

  // Calls the handlers of the ready descriptors, in the order in which they were watched.
  void wait() {
    const auto milliseconds =
        limit_ ? std::chrono::ceil<std::chrono::milliseconds>(*limit_).count() : -1;
    if (poll(watched_.data(), watched_.size(), static_cast<int>(milliseconds)) <= 0) return;
    for (std::size_t at = 0; at < watched_.size(); ++at) {
      if (watched_[at].revents != 0) handlers_[at]();
    }
  }

 private:
  std::vector<pollfd> watched_;
  std::vector<std::function<void()>> handlers_;
  std::optional<Duration> limit_;
};

}  // namespace psched::launch
