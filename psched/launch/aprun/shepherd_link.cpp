#include "psched/launch/aprun/shepherd_link.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/error.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/common/usage.h"
#include "psched/launch/shepherd/shepherd.h"

namespace psched::launch {

ShepherdLink::ShepherdLink(const Plan& plan, const protocol::Placed& groups, LineMerger* merger,
                           int daemons_socket) {
  auto orders = kernel::SocketPair::open(SOCK_STREAM);
  auto reports = kernel::Pipe::open();
  pid_ = kernel::fork_into(groups.unified_group);
  if (pid_ < 0) throw_errno("cannot start the application");
  if (pid_ == 0) {
    for (const std::string& group : groups.legacy_groups) kernel::enter_legacy_cgroup(group);
    close(daemons_socket);
    orders.ours.close();
    reports.read.close();
    if (merger != nullptr) merger->close_read_ends();
    become_shepherd(plan, std::move(orders.theirs), std::move(reports.write), merger);
  }
  setpgid(pid_, pid_);
  // It is ours to reap, so its pid cannot have been reused.
  process_ = kernel::Descriptor(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  if (!process_) throw_errno("cannot watch the application");
  orders_ = std::move(orders.ours);
  reports_ = std::move(reports.read);
  fcntl(reports_.get(), F_SETFL, O_NONBLOCK);
}

// The end of its orders makes it kill the application and exit, as aprun's death would.
ShepherdLink::~ShepherdLink() {
  orders_.close();
  reports_.close();
  if (ending_) return;
  Poller poller;
  poller.watch(process_.get(), [this] { waitpid(pid_, nullptr, 0); });
  poller.wake_within(std::chrono::seconds(1));
  poller.wait();
}

void ShepherdLink::order(const protocol::FromDaemon& message) {
  unsent_ += protocol::encode_reply(message);
  send_orders();
}

void ShepherdLink::relay(const Relay& relay) const {
  if (!ending_) sigqueue(pid_, protocol::relay_signal(), {.sival_int = relay.pack()});
}

void ShepherdLink::watch(Poller& poller, const std::function<void(const Report&)>& on_report) {
  if (!unsent_.empty()) {
    poller.watch(
        orders_.get(), [this] { send_orders(); }, POLLOUT);
  }
  poller.watch(reports_.get(), [this, on_report] { read_reports(on_report); });
  poller.watch(process_.get(), [this, on_report] {
    read_reports(on_report);
    int status = 0;
    rusage counts{};
    wait4(pid_, &status, 0, &counts);
    largest_process_ = Usage::of(counts).largest_process;
    ending_ = status;
  });
}

void ShepherdLink::send_orders() {
  const ssize_t sent =
      send(orders_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) {
    unsent_.erase(0, sent);
  } else if (errno != EAGAIN) {
    unsent_.clear();
  }
}

void ShepherdLink::read_reports(const std::function<void(const Report&)>& on_report) {
  while (reports_) {
    Report report;
    const ssize_t got = read(reports_.get(), &report, sizeof report);
    if (got < 0 && errno == EAGAIN) return;
    if (got != sizeof report) return reports_.close();
    on_report(report);
  }
}

}  // namespace psched::launch
