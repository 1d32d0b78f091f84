// aprun's end of the daemon, which may die and come back at any time. This hides that: it
// reconnects, and repeats whatever the daemon may have missed.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "psched/client/connection.h"
#include "psched/launch/common/poller.h"

namespace psched::launch {

class DaemonLink {
 public:
  // Gets Posted, Waiting, Placed, Start (once), Notice, Cancelled and Adapt. Or else it gets
  // StepPlaced, perhaps after Waiting, and the link then closes.
  using Handler = std::function<void(const protocol::FromDaemon&)>;

  // Posts the application, or throws if there is no daemon to be had. With `placed` it takes up
  // that one instead, and never posts.
  DaemonLink(protocol::RunDirectory directory, protocol::Post post, std::optional<Apid> placed,
             Handler handler);

  // Its handlers, and retry(), throw if the application is refused before its start, or if the
  // daemon then stays down, stays silent or keeps hanging up. After the start nothing does.
  void watch(Poller& poller);
  void retry();

  // -1 while the daemon is away.
  int fd() const { return connection_ ? connection_->fd() : -1; }

  // For a process that takes up an application which runs already.
  void assume_started() { has_start_ = true; }
  void tell_shepherd(const protocol::Join& shepherd) { send(shepherd); }
  void tell_started(std::vector<int> pids);
  void tell_adapted(unsigned pes);
  void tell_stopped(bool stopped);
  void wake(int signal);
  // Ends one that a checkpoint has stopped, and discards its image.
  void cancel(int signal);
  // Waits, but briefly, until the application has left the daemon's lists.
  void finish(const protocol::Finished& finished);

  // A step keeps no connection, which would be in the way of a checkpoint, so these make their own.
  // The first throws if it fails.
  void join_step(const protocol::JoinStep& request) const;
  void end_step(const protocol::StepEnded& report) const;

 private:
  enum class Asked : unsigned char { post, reattach, suspend, cancel, finish };

  void connect(bool may_start);
  void send(const protocol::ToDaemon& message, std::optional<Asked> asked = std::nullopt);
  void receive();
  void handle(const protocol::FromDaemon& message);
  void handle_posted(const protocol::Posted& posted, Asked asked);
  void handle_failure(const protocol::Failure& failure, Asked asked);
  void disconnect();
  void note_hangup();
  bool awaits_posted() const;
  void await_answers(Duration timeout);

  protocol::RunDirectory directory_;
  protocol::Post post_;
  Handler on_message_;
  std::optional<client::Connection> connection_;
  std::deque<Asked> unanswered_;

  // What the daemon has said.
  std::optional<Apid> apid_;
  bool may_post_ = !apid_;
  bool may_start_daemon_ = may_post_;
  bool has_start_ = false;
  bool forgotten_ = false;
  bool step_waits_ = false;  // On this connection. Its answer may then take any time.

  // What it has been told.
  std::optional<protocol::Started> started_;
  std::optional<protocol::Adapted> adapted_;
  bool stopped_ = false;

  Time connected_at_;
  unsigned quick_hangups_ = 0;  // In a row, by a daemon that stayed up.
  std::string last_refusal_;
  std::optional<Time> down_since_;
  Time next_try_;
  bool reported_down_ = false;
};

}  // namespace psched::launch
