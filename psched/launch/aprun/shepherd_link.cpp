#include "psched/launch/aprun/shepherd_link.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/error.h"
#include "kernel_iface/clock.h"
#include "psched/launch/common/usage.h"
#include "psched/launch/shepherd/shepherd.h"

namespace psched::launch {

ShepherdLink::ShepherdLink(const Plan& plan, const protocol::Placed& groups, LineMerger* merger,
                           const std::vector<int>& private_descriptors) {
  auto orders = kernel::SocketPair::open(SOCK_STREAM);
  auto reports = kernel::Pipe::open();
  pid_ = kernel::fork_into(groups.unified_group);
  if (pid_ < 0) throw_errno("cannot start the application");
  if (pid_ == 0) {
    for (const std::string& group : groups.legacy_groups) kernel::enter_legacy_cgroup(group);
    for (const int fd : private_descriptors) close(fd);
    orders.ours.close();
    reports.read.close();
    if (merger != nullptr) merger->close_read_ends();
    become_shepherd(plan, std::move(orders.theirs), std::move(reports.write), merger);
  }
  setpgid(pid_, pid_);
  links_ = {orders.theirs.get(), reports.write.get()};
  orders_ = std::move(orders.ours);
  reports_ = std::move(reports.read);
  fcntl(reports_.get(), F_SETFL, O_NONBLOCK);
}

ShepherdLink::ShepherdLink(pid_t pid, kernel::Descriptor orders, kernel::Descriptor reports)
    : pid_(pid), orders_(std::move(orders)), reports_(std::move(reports)) {
  fcntl(reports_.get(), F_SETFL, O_NONBLOCK);
  // It may have ended before the signal was blocked.
  raise(SIGCHLD);
}

// The end of its orders makes it kill the application and exit, as aprun's death would.
ShepherdLink::~ShepherdLink() {
  orders_.close();
  reports_.close();
  for (const Time deadline = kernel::now() + std::chrono::seconds(1);
       is_child_ && kernel::now() < deadline;) {
    Poller poller;
    poller.watch(children_.fd(), [this] { reap({}); });
    poller.wake_within(deadline - kernel::now());
    poller.wait();
  }
}

void ShepherdLink::order(const protocol::FromDaemon& message) {
  unsent_ += protocol::encode_reply(message);
  send_orders();
}

void ShepherdLink::relay(const Relay& relay) {
  if (ending_) return;
  if (!is_child_) return order(protocol::Forward{relay.signal});
  sigqueue(pid_, protocol::relay_signal(), {.sival_int = relay.pack()});
}

void ShepherdLink::watch(Poller& poller, const std::function<void(const Report&)>& on_report) {
  if (!unsent_.empty()) {
    poller.watch(
        orders_.get(), [this] { send_orders(); }, POLLOUT);
  }
  poller.watch(reports_.get(), [this, on_report] { read_reports(on_report); });
  poller.watch(children_.fd(), [this, on_report] { reap(on_report); });
}

void ShepherdLink::reap(const std::function<void(const Report&)>& on_report) {
  while (children_.next()) continue;
  int status = 0;
  rusage counts{};
  if (!is_child_ || wait4(pid_, &status, WNOHANG, &counts) != pid_) return;
  read_reports(on_report);
  is_child_ = false;
  largest_process_ = Usage::of(counts).largest_process;
  note_end(status);
}

// While it is stored, another process holds its end of the reports, for as long as it may come back
// to us.
void ShepherdLink::note_end(int status) {
  stored_ = std::exchange(stopping_, false) && status == SIGKILL;
  if (!stored_ || !reports_) ending_ = status;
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
    if (got != sizeof report) {
      if (!is_child_ && !ending_) ending_ = SIGKILL;
      return reports_.close();
    }
    if (report.kind == Report::stopping) stopping_ = report.value != 0;
    if (report.kind == Report::restored) stored_ = false;
    if (report.kind == Report::ended) {
      restored_cpu_time_ += report.cpu_time;
      note_end(report.value);
    }
    on_report(report);
  }
}

}  // namespace psched::launch
