// The daemon's end of one connection. It takes one request at a time and never blocks; a client
// that stalls, floods or sends rubbish is told why and cut off.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "kernel_iface/descriptor.h"
#include "psched/daemon/rpc/client.h"
#include "psched/daemon/rpc/request_bounds.h"
#include "psched/daemon/runtime/descriptor_budget.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/protocol/messages.h"

namespace psched::daemon {

// What all of one user's connections use between them.
struct UserQuota {
  int connections = 0;
  std::size_t buffered = 0;
};

class Connection final : public Client, public std::enable_shared_from_this<Connection> {
 public:
  // It replies, then or later, unless the request takes no reply. What it throws is the reply.
  using Handler = std::function<void(const ClientPtr&, const protocol::ToDaemon&)>;

  // What all connections share.
  struct Context {
    EventLoop& loop;
    // Decodes long requests and encodes long replies, which would hold up the loop.
    Worker& codec;
    RequestBounds bounds;
    Handler handler;
  };

  Connection(const Context& context, kernel::Descriptor socket, DescriptorBudget::Lease lease,
             Peer peer, UserQuota& quota);

  void start(Task closed);
  void close();

  void reply(const protocol::FromDaemon& message) override;
  void tell(const protocol::FromDaemon& event) override;
  void expect_long_reply() override;
  void reply_at_length(protocol::FromDaemon message) override;
  void on_hangup(Task task) override;

 private:
  struct Decoded;

  static Decoded decode(std::string_view line, const RequestBounds& bounds);
  bool open() const { return static_cast<bool>(socket_); }
  void proceed();
  void proceed_later();
  void receive();
  void take_request(std::string line);
  void dispatch(const Decoded& decoded);
  void send_line(std::string_view line);
  void finish_request();
  void flush();
  void update_quota();
  void cut_off(const std::string& why);

  const Context& context_;
  kernel::Descriptor socket_;
  DescriptorBudget::Lease lease_;
  std::optional<Watch> watch_;
  Timer stall_;
  UserQuota& quota_;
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
