#include "psched/daemon/rpc/connection.h"

#include <sys/socket.h>

#include <array>

#include "config/spelling.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// How long half a request, or a reply that is not read, may lie there.
constexpr auto kStallLimit = std::chrono::seconds(10);
constexpr std::size_t kMostBufferedPerUser = 64 * kMiB;
constexpr unsigned kMostRequestsWithoutPause = 10'000;
// A shorter request decodes in under a millisecond, whatever is in it.
constexpr std::size_t kLongRequest = 2 * kKiB;

bool takes_reply(const protocol::ToDaemon& request) {
  return !std::holds_alternative<protocol::Join>(request) &&
         !std::holds_alternative<protocol::Started>(request) &&
         !std::holds_alternative<protocol::Wake>(request) &&
         !std::holds_alternative<protocol::Adapted>(request);
}

}  // namespace

struct Connection::Decoded {
  std::optional<protocol::ToDaemon> request;  // None if it is malformed.
  std::string problem;                        // The request is then empty of all but its type.
};

Connection::Connection(const Context& context, kernel::Descriptor socket,
                       DescriptorBudget::Lease lease, Peer peer, UserQuota& quota)
    : Client(std::move(peer)),
      context_(context),
      socket_(std::move(socket)),
      lease_(std::move(lease)),
      watch_(std::in_place, context.loop, socket_.get()),
      stall_(context.loop),
      quota_(quota) {}

void Connection::start(Task closed) {
  closed_ = std::move(closed);
  ++quota_.connections;
  receive();
}

void Connection::reply(const protocol::FromDaemon& message) {
  finish_request();
  tell(message);
}

void Connection::finish_request() {
  owes_reply_ = false;
  with_codec_ = 0;
  hung_up_ = {};
  if (open()) proceed_later();
}

void Connection::tell(const protocol::FromDaemon& event) {
  if (open()) send_line(protocol::encode_reply(event));
}

void Connection::send_line(std::string_view line) {
  if (!open()) return;
  outbox_ += line;
  if (!writing_) flush();
  update_quota();
}

void Connection::expect_long_reply() {
  if (quota_.buffered + kMiB > kMostBufferedPerUser) {
    throw Rejection(protocol::Cause::busy, "you have too many long replies under way; try again");
  }
  with_codec_ = kMiB;
  update_quota();
}

void Connection::reply_at_length(protocol::FromDaemon message) {
  if (!open()) return;
  context_.codec.post(
      [weak = weak_from_this(), &loop = context_.loop, message = std::move(message)] {
        loop.post([weak, line = protocol::encode_reply(message)] {
          const auto self = weak.lock();
          if (!self) return;
          self->finish_request();
          self->send_line(line);
        });
      });
}

void Connection::close() {
  if (!open()) return;
  const auto keep = shared_from_this();
  watch_.reset();
  socket_.close();
  lease_.reset();
  stall_.cancel();
  inbox_ = outbox_ = std::string();
  quota_.buffered -= std::exchange(accounted_, 0);
  --quota_.connections;
  closed_();
  if (hung_up_) std::exchange(hung_up_, {})();
}

void Connection::on_hangup(Task task) {
  hung_up_ = std::move(task);
  reading_ = true;
  watch_->when_readable([this] { receive(); });
}

// Through the loop, so that other clients get their turns between this one's requests.
void Connection::proceed_later() {
  context_.loop.post([self = shared_from_this()] { self->proceed(); });
}

void Connection::proceed() {
  if (!open() || owes_reply_ || writing_ || reading_) return;
  const std::size_t end = inbox_.find('\n');
  if (std::min(end, inbox_.size()) > protocol::kMaxRequestBytes) {
    return cut_off(
        fmt::format("a request may be at most {} long", describe_size(protocol::kMaxRequestBytes)));
  }
  if (end != std::string::npos) {
    std::string line = inbox_.substr(0, end);
    inbox_.erase(0, end + 1);
    if (inbox_.empty()) inbox_.shrink_to_fit();
    stall_.cancel();
    update_quota();
    return take_request(std::move(line));
  }
  if (!inbox_.empty() && !stall_.pending()) {
    stall_.after(kStallLimit, [this] { cut_off("the rest of a request never came"); });
  }
  reading_ = true;
  watch_->when_readable([this] { receive(); });
}

void Connection::receive() {
  const auto keep = shared_from_this();
  reading_ = false;
  std::array<char, 16384> block;
  const ssize_t got = recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
  if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) return close();
  if (got < static_cast<ssize_t>(block.size())) requests_without_pause_ = 0;
  if (got > 0) inbox_.append(block.data(), got);
  update_quota();
  proceed();
}

void Connection::take_request(std::string line) {
  if (!open()) return;
  if (++requests_without_pause_ > kMostRequestsWithoutPause) {
    return cut_off("too many requests came without a pause; wait for each reply");
  }
  owes_reply_ = true;
  if (line.size() < kLongRequest) return dispatch(decode(line, context_.bounds));
  with_codec_ = line.size();
  update_quota();
  context_.codec.post([weak = weak_from_this(), &context = context_, line = std::move(line)] {
    context.loop.post([weak, decoded = decode(line, context.bounds)] {
      if (const auto self = weak.lock(); self && self->open()) self->dispatch(decoded);
    });
  });
}

Connection::Decoded Connection::decode(std::string_view line, const RequestBounds& bounds) {
  Decoded decoded;
  try {
    bounds.check(decoded.request.emplace(protocol::decode_request(line)));
  } catch (const std::exception& error) {
    decoded.problem = error.what();
    if (decoded.request) std::visit([](auto& message) { message = {}; }, *decoded.request);
  }
  return decoded;
}

void Connection::dispatch(const Decoded& decoded) {
  const auto self = shared_from_this();
  if (!decoded.request) return cut_off(decoded.problem);
  const protocol::ToDaemon& request = *decoded.request;
  with_codec_ = 0;
  update_quota();
  if (!takes_reply(request)) {
    finish_request();
    try {
      if (decoded.problem.empty()) context_.handler(self, request);
    } catch (const std::exception& error) {
      log::debug("process {}: {}", peer().pid, error.what());
    }
  } else if (decoded.problem.empty()) {
    serve([&] { context_.handler(self, request); });
  } else if (std::holds_alternative<protocol::DryRun>(request)) {
    reply(protocol::Assessment{{gang::Fit::never, decoded.problem}});
  } else {
    reply(protocol::Failure{.text = decoded.problem});
  }
}

void Connection::flush() {
  const ssize_t sent =
      send(socket_.get(), outbox_.data(), outbox_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  // A peer that has hung up may still have requests for us to read.
  const bool lost = sent < 0 && errno != EAGAIN && errno != EINTR;
  outbox_.erase(0, lost ? outbox_.size() : std::max<ssize_t>(sent, 0));
  if (outbox_.empty()) {
    outbox_.shrink_to_fit();
    if (!std::exchange(writing_, false)) return;
    stall_.cancel();
    return proceed_later();
  }
  if (!std::exchange(writing_, true) || sent > 0) {
    stall_.after(kStallLimit, [this] { cut_off("it does not read what it is sent"); });
  }
  watch_->when_writable([this] {
    flush();
    update_quota();
  });
}

void Connection::update_quota() {
  if (!open()) return;
  const std::size_t held = inbox_.size() + outbox_.size() + with_codec_;
  const bool grew = held > accounted_;
  quota_.buffered = quota_.buffered - accounted_ + held;
  accounted_ = held;
  if (grew && quota_.buffered > kMostBufferedPerUser && held > 64 * kKiB) {
    cut_off(fmt::format("one user's connections may have at most {} unread",
                        describe_size(kMostBufferedPerUser)));
  }
}

void Connection::cut_off(const std::string& why) {
  log::info("cut off process {} of user {}: {}", peer().pid, peer().uid, why);
  if (outbox_.empty()) {
    const std::string line = protocol::encode_reply(protocol::Failure{.text = why});
    send(socket_.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  close();
}

}  // namespace psched::daemon
