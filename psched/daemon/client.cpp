#include "psched/daemon/client.h"

#include <sys/socket.h>

#include <array>

#include "config/spelling.h"
#include "psched/daemon/log.h"

namespace psched::daemon {
namespace {

// How long half a request, or a reply that is not read, may lie there.
constexpr auto kStallLimit = std::chrono::seconds(10);
constexpr std::size_t kMostBufferedPerUser = 64 * kMiB;
constexpr unsigned kMostRequestsWithoutPause = 10'000;

bool takes_reply(const protocol::ToDaemon& request) {
  return !std::holds_alternative<protocol::Join>(request) &&
         !std::holds_alternative<protocol::Started>(request) &&
         !std::holds_alternative<protocol::Wake>(request) &&
         !std::holds_alternative<protocol::Adapted>(request);
}

}  // namespace

Client::Client(Loop& loop, kernel::Descriptor socket, Peer peer, Holdings& holdings)
    : loop_(loop),
      socket_(std::move(socket)),
      watch_(std::in_place, loop, socket_.get()),
      stall_(loop),
      peer_(std::move(peer)),
      holdings_(holdings) {}

void Client::start(Handler handler, Task closed) {
  handler_ = std::move(handler);
  closed_ = std::move(closed);
  ++holdings_.connections;
  receive();
}

void Client::reply(const protocol::FromDaemon& message) {
  owes_reply_ = false;
  hung_up_ = {};
  tell(message);
  proceed_later();
}

void Client::tell(const protocol::FromDaemon& event) {
  if (!open()) return;
  outbox_ += protocol::encode_reply(event);
  if (!writing_) flush();
  account();
}

void Client::close() {
  if (!open()) return;
  const ClientPtr keep = shared_from_this();
  watch_.reset();
  socket_.close();
  stall_.cancel();
  inbox_ = outbox_ = std::string();
  holdings_.buffered -= std::exchange(accounted_, 0);
  --holdings_.connections;
  closed_();
  if (hung_up_) std::exchange(hung_up_, {})();
}

void Client::on_hangup(Task task) {
  hung_up_ = std::move(task);
  reading_ = true;
  watch_->when_readable([this] { receive(); });
}

// Through the loop, so that other clients get their turns between this one's requests.
void Client::proceed_later() {
  loop_.post([self = shared_from_this()] { self->proceed(); });
}

void Client::proceed() {
  if (!open() || owes_reply_ || writing_ || reading_) return;
  const std::size_t end = inbox_.find('\n');
  if (std::min(end, inbox_.size()) > protocol::kMaxRequestBytes) {
    return cut_off(
        fmt::format("a request may be at most {} long", describe_size(protocol::kMaxRequestBytes)));
  }
  if (end != std::string::npos) {
    const std::string line = inbox_.substr(0, end);
    inbox_.erase(0, end + 1);
    if (inbox_.empty()) inbox_.shrink_to_fit();
    stall_.cancel();
    account();
    return serve(line);
  }
  if (!inbox_.empty() && !stall_.pending()) {
    stall_.after(kStallLimit, [this] { cut_off("the rest of a request never came"); });
  }
  reading_ = true;
  watch_->when_readable([this] { receive(); });
}

void Client::receive() {
  const ClientPtr keep = shared_from_this();
  reading_ = false;
  std::array<char, 16384> block;
  const ssize_t got = recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
  if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) return close();
  if (got < static_cast<ssize_t>(block.size())) requests_without_pause_ = 0;
  if (got > 0) inbox_.append(block.data(), got);
  account();
  proceed();
}

void Client::serve(std::string_view line) {
  if (!open()) return;
  if (++requests_without_pause_ > kMostRequestsWithoutPause) {
    return cut_off("too many requests came without a pause; wait for each reply");
  }
  protocol::ToDaemon request;
  try {
    request = protocol::decode_request(line);
  } catch (const Error& error) {
    return cut_off(error.what());
  }
  owes_reply_ = takes_reply(request);
  if (!owes_reply_) proceed_later();
  try {
    handler_(shared_from_this(), request);
  } catch (const std::exception& error) {
    if (!takes_reply(request)) return log::debug("process {}: {}", peer_.pid, error.what());
    const auto* rejection = dynamic_cast<const Rejection*>(&error);
    reply(protocol::Failure{rejection != nullptr ? rejection->cause() : protocol::Cause::refused,
                            error.what()});
  }
}

void Client::flush() {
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
    account();
  });
}

void Client::account() {
  if (!open()) return;
  const std::size_t held = inbox_.size() + outbox_.size();
  const bool grew = held > accounted_;
  holdings_.buffered = holdings_.buffered - accounted_ + held;
  accounted_ = held;
  if (grew && holdings_.buffered > kMostBufferedPerUser && held > 64 * kKiB) {
    cut_off(fmt::format("one user's connections may have at most {} unread",
                        describe_size(kMostBufferedPerUser)));
  }
}

void Client::cut_off(const std::string& why) {
  log::info("cut off process {} of user {}: {}", peer_.pid, peer_.uid, why);
  if (outbox_.empty()) {
    const std::string line = protocol::encode_reply(protocol::Failure{.text = why});
    send(socket_.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  close();
}

}  // namespace psched::daemon
