// Whoever has sent a request, as a handler sees them. Connection is the real one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "psched/daemon/rpc/directory.h"
#include "psched/daemon/rpc/peer.h"
#include "psched/daemon/runtime/loop.h"
#include "psched/daemon/runtime/rejection.h"
#include "psched/protocol/messages.h"

namespace psched::daemon {

class Client : public Interface {
 public:
  explicit Client(Peer peer) : peer_(std::move(peer)) {}

  const Peer& peer() const { return peer_; }

  // Each request that takes a reply gets exactly one, then or later. These do nothing once the
  // client has hung up.
  virtual void reply(const protocol::FromDaemon& message) = 0;
  virtual void tell(const protocol::FromDaemon& event) = 0;
  // Call the first before gathering a reply that may be large; it throws if the user has too many
  // under way. Then send the reply with the second.
  virtual void expect_long_reply() = 0;
  virtual void reply_at_length(protocol::FromDaemon message) = 0;
  // For a reply that may be long in coming: the client must send nothing more until then, and
  // `task` runs if it hangs up.
  virtual void on_hangup(Task task) = 0;

  // Runs a handler, or the rest of one that had to wait. What it throws is the reply.
  void serve(const Task& handler) try { handler(); } catch (const Rejection& rejection) {
    reply(protocol::Failure{rejection.cause(), rejection.what()});
  } catch (const std::exception& error) {
    reply(protocol::Failure{protocol::Cause::refused, error.what()});
  }

  std::string user_name() const { return user ? user->name : std::to_string(peer_.uid); }

  // The application that it has posted.
  std::optional<Apid> apid;
  std::string appended;  // For its next Submit.
  // Looked up for the requests that need it; none if the directory has not answered.
  std::optional<DirectoryEntry> user;

 private:
  Peer peer_;
};

using ClientPtr = std::shared_ptr<Client>;

}  // namespace psched::daemon
