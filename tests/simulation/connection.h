// Both ends of a client's socket. As the real Connection does, it takes requests in order, each
// once the last has its reply.
#pragma once

#include "daemon_process.h"
#include "psched/daemon/rpc/client.h"

namespace psched::daemon::simulation {

class Connection final : public Client, public std::enable_shared_from_this<Connection> {
 public:
  using Dispatch = std::function<void(const ClientPtr&, const protocol::ToDaemon&)>;
  // Gets none at the end of the stream.
  using Receive = std::function<void(const std::optional<protocol::FromDaemon>&)>;

  Connection(Agenda& agenda, DaemonProcess& daemon, Peer peer, Dispatch dispatch, Receive receive);

  // The client's end.
  void send(protocol::ToDaemon request);
  void hang_up();

  // The daemon's.
  void reply(const protocol::FromDaemon& message) override;
  void tell(const protocol::FromDaemon& event) override;
  void expect_long_reply() override {}
  void reply_at_length(protocol::FromDaemon message) override { reply(message); }
  void on_hangup(Task task) override;
  void close();
  // As when the daemon dies, which tells no handler.
  void drop();

  bool is_open() const { return open_; }
  // The type of the request that waits for its reply; empty if there is none.
  std::string_view unanswered() const { return unanswered_; }

 private:
  void wake();
  void proceed();

  Agenda& agenda_;
  DaemonProcess& daemon_;
  Dispatch dispatch_;
  Receive receive_;
  std::deque<protocol::ToDaemon> requests_;
  std::string_view unanswered_;
  Task hung_up_;
  bool client_has_left_ = false;
  bool open_ = true;
};

using ConnectionPtr = std::shared_ptr<Connection>;

}  // namespace psched::daemon::simulation
