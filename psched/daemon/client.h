// The daemon's end of one connection. It takes one request at a time and never blocks; a client
// that stalls, floods or sends rubbish is told why and cut off.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "psched/daemon/descriptor_budget.h"
#include "psched/daemon/loop.h"
#include "psched/daemon/names.h"
#include "psched/daemon/rejection.h"
#include "psched/daemon/request_bounds.h"
#include "psched/protocol/messages.h"

namespace psched::daemon {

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

  // What all connections share.
  struct Context {
    Loop& loop;
    // Decodes long requests and encodes long replies, which would hold up the loop.
    Worker& codec;
    RequestBounds bounds;
    Handler handler;
  };

  Client(const Context& context, kernel::Descriptor socket, DescriptorBudget::Lease lease,
         Peer peer, Holdings& holdings);

  void start(Task closed);
  const Peer& peer() const { return peer_; }
  bool open() const { return static_cast<bool>(socket_); }

  // All three do nothing once it is closed.
  void reply(const protocol::FromDaemon& message);
  void tell(const protocol::FromDaemon& event);
  void close();
  // For a handler that goes on later: what `task` throws is the reply.
  void resume(const Task& task);
  // Call the first before gathering a reply that may be large; it throws if the user has too many
  // under way. Then send it with the second.
  void expect_long_reply();
  void reply_at_length(protocol::FromDaemon message);
  // For a reply that may be long in coming: the client must send nothing more until then, and
  // `task` runs if it hangs up.
  void on_hangup(Task task);

  // The application that it speaks for.
  std::optional<Apid> apid;
  // Looked up for the requests that need it; none if the directory has not answered.
  std::optional<Named> user;
  std::string user_name() const { return user ? user->name : std::to_string(peer_.uid); }

 private:
  struct Decoded;

  static Decoded decode(std::string_view line, const RequestBounds& bounds);
  void proceed();
  void proceed_later();
  void receive();
  void serve(std::string line);
  void dispatch(const Decoded& decoded);
  void send_line(std::string_view line);
  void finish_request();
  void flush();
  void account();
  void cut_off(const std::string& why);

  const Context& context_;
  kernel::Descriptor socket_;
  DescriptorBudget::Lease lease_;
  std::optional<Watch> watch_;
  Timer stall_;
  Peer peer_;
  Holdings& holdings_;
  Task closed_;
  Task hung_up_;
  std::string inbox_;
  std::string outbox_;
  std::size_t with_codec_ = 0;
  std::size_t accounted_ = 0;
  unsigned requests_without_pause_ = 0;
  bool owes_reply_ = false;
  bool reading_ = false;
  bool writing_ = false;
};

}  // namespace psched::daemon
