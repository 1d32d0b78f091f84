// An aprun's end of the daemon, as DaemonLink has it.
#include <utility>

#include "aprun.h"

namespace psched::daemon::simulation {

void Aprun::begin() {
  post([this] { connect(); });
  host_.agenda.when([this] { return !host_.is_alive(pid_); },
                    [this] {
                      if (connection_) connection_->hang_up();
                    });
}

void Aprun::post(daemon::Task work) {
  thread_.post([this, work = std::move(work)] {
    if (host_.is_alive(pid_)) work();
  });
}

void Aprun::connect() {
  if (connection_ || forgotten_) return;
  connection_ = host_.connect(pid_, [this, then = ++connections_](const auto& message) {
    post([this, then, message] {
      if (connection_ && then == connections_) message ? receive(*message) : disconnect();
    });
  });
  if (!connection_) return disconnect();
  apid_ ? send(protocol::Reattach{*apid_}, Asked::reattach) : send(post_, Asked::post);
}

void Aprun::disconnect() {
  if (connection_) std::exchange(connection_, {})->hang_up();
  unanswered_.clear();
  if (finishing_) return exit(status_.value());
  host_.agenda.after(10ms + host_.dice.up_to(500ms), [this] {
    post([this] {
      if (!finishing_) connect();
    });
  });
}

void Aprun::send(protocol::ToDaemon message, std::optional<Asked> asked) {
  if (!connection_) return;
  connection_->send(std::move(message));
  if (asked) unanswered_.push_back(*asked);
}

void Aprun::receive(const protocol::FromDaemon& message) {
  const auto* posted = std::get_if<protocol::Posted>(&message);
  const auto* failure = std::get_if<protocol::Failure>(&message);
  if (posted == nullptr && failure == nullptr && !std::holds_alternative<protocol::Done>(message)) {
    if (!finishing_) std::visit([this](const auto& event) { this->handle(event); }, message);
    return;
  }
  const Asked asked = unanswered_.at(0);
  unanswered_.pop_front();
  if (asked == Asked::finish) return exit(status_.value());
  if (posted != nullptr) take_posted(posted->apid, asked);
  if (failure != nullptr) take_failure(*failure, asked);
}

void Aprun::take_posted(Apid apid, Asked asked) {
  apid_ = apid;
  if (started_) send(*started_);
  if (adapted_) send(*adapted_);
  if (stopped_ || (asked == Asked::reattach && (!task_ || has_start_))) tell_stopped(stopped_);
}

void Aprun::take_failure(const protocol::Failure& failure, Asked asked) {
  if (asked == Asked::post) return exit(1);
  if (asked != Asked::reattach) return;
  if (failure.cause == protocol::Cause::unknown) {
    if (!has_start_ && task_) return exit(1);
    has_start_ ? void(forgotten_ = true) : apid_.reset();
  }
  disconnect();
}

void Aprun::tell_stopped(bool stopped) {
  stopped_ = stopped;
  if (apid_) send(protocol::Suspend{*apid_, stopped, true}, Asked::other);
}

void Aprun::report(protocol::Finished finished) {
  finishing_ = true;
  status_ = finished.status;
  started_.reset();
  adapted_.reset();
  stopped_ = false;
  if (apid_) connect();
  if (!connection_) return exit(finished.status);
  send(std::move(finished), Asked::finish);
  host_.agenda.after(2s, [this] { post([this] { exit(status_.value()); }); });
}

}  // namespace psched::daemon::simulation
