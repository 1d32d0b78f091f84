#include "connection.h"

#include <utility>

#include "config/text.h"

namespace psched::daemon::simulation {
namespace {

bool takes_reply(const protocol::ToDaemon& request) {
  return !std::holds_alternative<protocol::Join>(request) &&
         !std::holds_alternative<protocol::Started>(request) &&
         !std::holds_alternative<protocol::Wake>(request) &&
         !std::holds_alternative<protocol::Adapted>(request);
}

std::string shorten(const std::string& line) { return std::string(trim(line).substr(0, 240)); }

}  // namespace

Connection::Connection(Agenda& agenda, DaemonProcess& daemon, Peer peer, Dispatch dispatch,
                       Receive receive)
    : Client(std::move(peer)),
      agenda_(agenda),
      daemon_(daemon),
      dispatch_(std::move(dispatch)),
      receive_(std::move(receive)) {}

void Connection::send(protocol::ToDaemon request) {
  requests_.push_back(std::move(request));
  wake();
}

void Connection::hang_up() {
  client_has_left_ = true;
  wake();
}

void Connection::wake() {
  if (open_) daemon_.notify([self = shared_from_this()] { self->proceed(); });
}

void Connection::proceed() {
  if (!open_ || (!unanswered_.empty() && !hung_up_)) return;
  if (requests_.empty()) return client_has_left_ ? close() : void();
  if (!unanswered_.empty()) return;
  const protocol::ToDaemon request = std::move(requests_.front());
  requests_.pop_front();
  if (agenda_.traces())
    agenda_.trace("from {}: {}", peer().pid, shorten(protocol::encode_request(request)));
  if (takes_reply(request)) {
    unanswered_ = std::visit([](const auto& message) { return message.kType; }, request);
    return serve([&] { dispatch_(shared_from_this(), request); });
  }
  wake();
  try {
    dispatch_(shared_from_this(), request);
  } catch (const Error& error) {
    agenda_.trace("ignored: {}", error.what());
  }
}

void Connection::reply(const protocol::FromDaemon& message) {
  require(!std::exchange(unanswered_, {}).empty(), "process {} got a second reply", peer().pid);
  hung_up_ = {};
  wake();
  tell(message);
}

void Connection::tell(const protocol::FromDaemon& event) {
  if (!open_ || client_has_left_) return;
  if (agenda_.traces())
    agenda_.trace("  to {}: {}", peer().pid, shorten(protocol::encode_reply(event)));
  receive_(event);
}

void Connection::on_hangup(Task task) {
  hung_up_ = std::move(task);
  wake();
}

void Connection::close() {
  const Task hung_up = hung_up_;
  drop();
  if (hung_up) hung_up();
}

void Connection::drop() {
  hung_up_ = {};
  if (std::exchange(open_, false) && !client_has_left_) receive_(std::nullopt);
}

}  // namespace psched::daemon::simulation
