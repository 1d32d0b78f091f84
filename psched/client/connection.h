// A client's end of the daemon's socket. It blocks, but lends its descriptor to an event loop.
#pragma once

#include <optional>
#include <string>

#include "config/error.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/process.h"
#include "psched/protocol/messages.h"
#include "psched/protocol/run_directory.h"

namespace psched::client {

// Nobody listens, or the daemon hung up.
class DaemonDown : public Error {
 public:
  using Error::Error;
};

// The daemon answered with a Failure.
class Refusal : public Error {
 public:
  explicit Refusal(const protocol::Failure& failure)
      : Error("{}", failure.text), cause_(failure.cause) {}
  protocol::Cause cause() const { return cause_; }

 private:
  protocol::Cause cause_;
};

class Connection {
 public:
  // Throws DaemonDown, with the way to start one.
  static Connection open(const protocol::RunDirectory& directory);
  // The same, but first starts a personal daemon if the directory may have one. Of any number of
  // callers at once, one starts it.
  static Connection open_or_start(const protocol::RunDirectory& directory);

  // For the library: a program that speaks only the documented protocol works with any release.
  Connection for_any_release() && {
    greeting_ = Greeting::over;
    return std::move(*this);
  }

  // Never fails: if the daemon is gone, the next receive says so.
  void send(const protocol::ToDaemon& message);
  // Waits for the next message, or gives up after `timeout` with an Error.
  protocol::FromDaemon receive(std::optional<Duration> timeout = std::nullopt);
  // The next message if a whole one has come. Call it until it returns none before polling fd().
  // Both pass over unknown messages, and throw Error if the daemon is of another release.
  std::optional<protocol::FromDaemon> try_receive();
  int fd() const { return socket_.get(); }
  // The daemon. None if it is in a pid namespace that we cannot see into.
  std::optional<kernel::Process> peer() const;

  // For a connection that gets no events: sends, and returns the reply or throws Refusal.
  template <class Reply = protocol::Done>
  Reply ask(const protocol::ToDaemon& request, std::optional<Duration> timeout = std::nullopt) {
    send(request);
    protocol::FromDaemon answer = receive(timeout);
    if (auto* reply = std::get_if<Reply>(&answer)) return std::move(*reply);
    if (const auto* failure = std::get_if<protocol::Failure>(&answer)) throw Refusal(*failure);
    throw Error("the daemon sent an answer that does not fit the question");
  }

 private:
  enum class Greeting : unsigned char { due, sent, over };

  explicit Connection(kernel::Descriptor socket) : socket_(std::move(socket)) {}

  std::optional<std::string> next_line();
  bool answers_greeting(const protocol::FromDaemon& message);

  kernel::Descriptor socket_;
  std::string unread_;
  Greeting greeting_ = Greeting::due;
};

}  // namespace psched::client
