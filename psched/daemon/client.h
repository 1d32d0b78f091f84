// The daemon's end of one connection. It takes one request at a time and never blocks; a client
// that stalls, floods or sends rubbish is told why and cut off.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/error.h"
#include "psched/daemon/identity.h"
#include "psched/daemon/loop.h"
#include "psched/protocol/messages.h"

namespace psched::daemon {

// An Error that tells the client which kind it is. Any other counts as `refused`.
class Rejection : public Error {
 public:
  template <class... Args>
  Rejection(protocol::Cause cause, fmt::format_string<Args...> text, Args&&... args)
      : Error(text, std::forward<Args>(args)...), cause_(cause) {}
  protocol::Cause cause() const { return cause_; }

 private:
  protocol::Cause cause_;
};

// What all of one user's connections hold between them.
struct Holdings {
  int connections = 0;
  std::size_t buffered = 0;
};

class Client;
using ClientPtr = std::shared_ptr<Client>;

class Client : public std::enable_shared_from_this<Client> {
 public:
  // It replies, then or later, unless the request takes no reply. What it throws is the reply.
  using Handler = std::function<void(const ClientPtr&, const protocol::ToDaemon&)>;

  Client(Loop& loop, kernel::Descriptor socket, Peer peer, Holdings& holdings);

  void start(Handler handler, Task closed);
  const Peer& peer() const { return peer_; }
  bool open() const { return static_cast<bool>(socket_); }

  // All three do nothing once it is closed.
  void reply(const protocol::FromDaemon& message);
  void tell(const protocol::FromDaemon& event);
  void close();
  // For a reply that may be long in coming: the client must send nothing more until then, and
  // `task` runs if it hangs up.
  void on_hangup(Task task);

  // The application that it speaks for.
  std::optional<Apid> apid;

 private:
  void proceed();
  void proceed_later();
  void receive();
  void serve(std::string_view line);
  void flush();
  void account();
  void cut_off(const std::string& why);

  Loop& loop_;
  kernel::Descriptor socket_;
  std::optional<Watch> watch_;
  Timer stall_;
  Peer peer_;
  Holdings& holdings_;
  Handler handler_;
  Task closed_;
  Task hung_up_;
  std::string inbox_;
  std::string outbox_;
  std::size_t accounted_ = 0;
  unsigned requests_without_pause_ = 0;
  bool owes_reply_ = false;
  bool reading_ = false;
  bool writing_ = false;
};

}  // namespace psched::daemon
