#include "psched/launch/aprun/daemon_link.h"

#include <sys/socket.h>

#include <algorithm>

#include "config/spelling.h"
#include "kernel_iface/clock.h"

namespace psched::launch {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr Duration kFirstRetry = milliseconds(10);
constexpr Duration kSlowestRetry = milliseconds(500);
constexpr Duration kRestartTime = seconds(1);  // An outage this short is not reported.
constexpr Duration kOutageTimeout = seconds(60);
constexpr Duration kSilenceTimeout = seconds(30);
constexpr Duration kFinishTimeout = seconds(2);
constexpr Duration kStopTimeout = seconds(1);
constexpr timeval kSendTimeout{.tv_sec = 5};
constexpr unsigned kMostQuickHangups = 12;

}  // namespace

DaemonLink::DaemonLink(protocol::RunDirectory directory, protocol::Post post,
                       std::optional<Apid> placed, Handler handler)
    : directory_(std::move(directory)),
      post_(std::move(post)),
      on_message_(std::move(handler)),
      apid_(placed) {
  // A daemon that has just started a runner may not be listening yet, and a job's step must not
  // fail for a restart.
  placed || post_.step ? retry() : connect(true);
}

void DaemonLink::connect(bool may_start) {
  connection_ = may_start ? client::Connection::open_or_start(directory_)
                          : client::Connection::open(directory_);
  connected_at_ = kernel::now();
  // Our signals wait while we send.
  setsockopt(connection_->fd(), SOL_SOCKET, SO_SNDTIMEO, &kSendTimeout, sizeof kSendTimeout);
  if (apid_) {
    send(protocol::Reattach{*apid_}, Asked::reattach);
  } else {
    send(post_, Asked::post);
  }
}

void DaemonLink::watch(Poller& poller) {
  if (connection_) {
    poller.watch(connection_->fd(), [this] { receive(); });
    if (awaits_posted()) poller.wake_within(connected_at_ + kSilenceTimeout - kernel::now());
  } else if (!forgotten_) {
    poller.wake_within(next_try_ - kernel::now());
  }
}

void DaemonLink::retry() {
  const Time now = kernel::now();
  if (awaits_posted() && now - connected_at_ >= kSilenceTimeout) {
    // We may have been stopped ourselves, with the answer waiting.
    receive();
    if (!awaits_posted()) return;
    throw Error("the psched daemon has not answered in {}; the application was not started",
                format_duration(kSilenceTimeout));
  }
  if (connection_ || forgotten_ || now < next_try_) return;
  const Duration down_for = now - down_since_.value_or(now);
  const std::string cause = last_refusal_.empty() ? "" : " (" + last_refusal_ + ")";
  if (!has_start_ && quick_hangups_ >= kMostQuickHangups) {
    throw Error(
        "the psched daemon keeps hanging up{}; the application was not started; see its log",
        cause);
  }
  if (!has_start_ && down_for >= kOutageTimeout) {
    throw Error("the psched daemon has been {} for {}{}; the application was not started",
                cause.empty() ? "down" : "busy", format_duration(kOutageTimeout), cause);
  }
  try {
    connect(may_start_daemon_);
  } catch (const std::runtime_error&) {
    quick_hangups_ = 0;
    last_refusal_.clear();
    disconnect();
    if (has_start_ || down_for < kRestartTime || std::exchange(reported_down_, true)) return;
    on_message_(
        protocol::Notice{fmt::format("the psched daemon is down; waiting {} for it to return",
                                     format_duration(kOutageTimeout))});
  }
}

void DaemonLink::disconnect() {
  const Time now = kernel::now();
  connection_.reset();
  unanswered_.clear();
  step_waits_ = false;
  if (!down_since_) down_since_ = now;
  const Duration least = kFirstRetry * (1 << std::min(quick_hangups_ / 2, 6U));
  next_try_ = now + std::min(std::max((now - *down_since_) / 2, least), kSlowestRetry);
}

void DaemonLink::note_hangup() {
  quick_hangups_ = kernel::now() - connected_at_ < kRestartTime ? quick_hangups_ + 1 : 0;
  disconnect();
}

bool DaemonLink::awaits_posted() const {
  return !has_start_ && !step_waits_ && !unanswered_.empty() &&
         (unanswered_.front() == Asked::post || unanswered_.front() == Asked::reattach);
}

void DaemonLink::await_answers(Duration timeout) {
  const Time deadline = kernel::now() + timeout;
  for (receive(); connection_ && !unanswered_.empty() && kernel::now() < deadline;) {
    Poller poller;
    poller.watch(connection_->fd(), [this] { receive(); });
    poller.wake_within(deadline - kernel::now());
    poller.wait();
  }
}

void DaemonLink::send(const protocol::ToDaemon& message, std::optional<Asked> asked) {
  if (!connection_) return;
  connection_->send(message);
  if (asked) unanswered_.push_back(*asked);
}

void DaemonLink::receive() {
  while (connection_) {
    std::optional<protocol::FromDaemon> message;
    try {
      message = connection_->try_receive();
    } catch (const client::DaemonDown&) {
      note_hangup();
    } catch (const Error&) {
      // An upgraded daemon that we cannot understand must not cost a running application.
      if (!has_start_) throw;
      note_hangup();
    }
    if (!message) return;
    handle(*message);
  }
}

void DaemonLink::handle(const protocol::FromDaemon& message) {
  const auto* posted = std::get_if<protocol::Posted>(&message);
  const auto* failure = std::get_if<protocol::Failure>(&message);
  if (posted != nullptr || failure != nullptr || std::holds_alternative<protocol::Done>(message)) {
    if (failure != nullptr) last_refusal_ = failure->text;
    if (unanswered_.empty()) return;
    const Asked asked = unanswered_.front();
    unanswered_.pop_front();
    if (posted != nullptr) handle_posted(*posted, asked);
    if (failure != nullptr) handle_failure(*failure, asked);
  } else if (std::holds_alternative<protocol::StepPlaced>(message)) {
    has_start_ = forgotten_ = true;
    disconnect();
    on_message_(message);
  } else if (post_.step && std::holds_alternative<protocol::Waiting>(message)) {
    step_waits_ = true;
    down_since_.reset();
    on_message_(message);
  } else if (std::holds_alternative<protocol::Leaving>(message)) {
    may_start_daemon_ = false;
  } else if (!std::holds_alternative<protocol::Start>(message) ||
             !std::exchange(has_start_, true)) {
    on_message_(message);
  }
}

void DaemonLink::handle_posted(const protocol::Posted& posted, Asked asked) {
  apid_ = posted.apid;
  may_start_daemon_ = posted.personal;
  down_since_.reset();
  last_refusal_.clear();
  if (asked == Asked::post) on_message_(posted);
  if (started_) send(*started_);
  if (adapted_) send(*adapted_);
  // The guardian may have found us stopped meanwhile.
  if (stopped_ || (asked == Asked::reattach && (may_post_ || has_start_))) tell_stopped(stopped_);
}

void DaemonLink::handle_failure(const protocol::Failure& failure, Asked asked) {
  if (asked == Asked::post) throw client::Refusal(failure);
  if (asked != Asked::reattach) return;
  if (failure.cause == protocol::Cause::busy) return disconnect();
  note_hangup();
  if (failure.cause != protocol::Cause::unknown) return;
  if (has_start_) {
    forgotten_ = true;
  } else if (may_post_) {
    apid_.reset();
  } else {
    throw client::Refusal(failure);
  }
}

void DaemonLink::tell_started(std::vector<int> pids) {
  send(started_.emplace(protocol::Started{std::move(pids)}));
}

void DaemonLink::tell_adapted(unsigned pes) { send(adapted_.emplace(protocol::Adapted{pes})); }

void DaemonLink::tell_stopped(bool stopped) {
  // Without its apid, we could not keep it from being placed while we are stopped.
  if (stopped && !apid_ && !post_.step) await_answers(kStopTimeout);
  stopped_ = stopped;
  if (apid_) send(protocol::Suspend{*apid_, stopped, true}, Asked::suspend);
}

void DaemonLink::wake(int signal) { send(protocol::Wake{signal}); }

void DaemonLink::cancel(int signal) {
  send(protocol::Signal{apid_.value_or(Apid{}), signal}, Asked::cancel);
}

void DaemonLink::finish(const protocol::Finished& finished) {
  started_.reset();
  adapted_.reset();
  stopped_ = false;
  try {
    // The daemon may have come back since the last try, and would like the status for its history.
    if (!connection_ && apid_ && !forgotten_) connect(false);
    send(finished, Asked::finish);
    await_answers(kFinishTimeout);
  } catch (const std::runtime_error&) {
    // It also learns of the end by watching our process.
    disconnect();
  }
}

void DaemonLink::join_step(const protocol::JoinStep& request) const {
  client::Connection::open(directory_).ask(request, kSilenceTimeout);
}

void DaemonLink::end_step(const protocol::StepEnded& report) const try {
  client::Connection::open(directory_).ask(report, kFinishTimeout);
} catch (const std::runtime_error&) {
  return;  // The daemon will see that we have gone.
}

}  // namespace psched::launch
