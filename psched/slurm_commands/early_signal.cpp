#include "psched/slurm_commands/early_signal.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "config/error.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/protocol/run_directory.h"
#include "psched/protocol/status_file.h"

namespace psched::slurm_commands {
namespace {

constexpr Duration kSignalPrecision = std::chrono::seconds(1);

// The limit counts only time in slices, which never passes faster than the clock. So a sleep of
// this long is never too long, and the daemon's count then says how much is left.
Duration safe_wait(const EarlySignal& early, Apid apid) try {
  protocol::StatusReader<gang::Snapshot> status(protocol::RunDirectory::find().status());
  const gang::Snapshot& machine = status.read();
  const auto app = std::ranges::find(machine.launched, apid, &gang::AppStatus::apid);
  if (app == machine.launched.end()) return kSignalPrecision;  // It is not published yet.
  const std::optional<Duration> limit = app->time_limit;
  if (!limit) return std::chrono::hours(1);
  return time_to_signal(*limit, app->in_slices + (kernel::now() - machine.taken), early.lead);
} catch (const std::exception&) {
  return kSignalPrecision;  // The daemon is restarting.
}

// It has no pidfd, which would keep the job from being checkpointed. The shepherd has inherited it,
// is the task's parent too, and ends it with the job.
void watch_limit(pid_t task, const EarlySignal& early, Apid apid) {
  for (Duration wait{}; (wait = safe_wait(early, apid)) >= kSignalPrecision;)
    std::this_thread::sleep_for(wait);
  const auto ours = [](const kernel::ProcessStat& process) { return process.id.pid == getppid(); };
  if (std::ranges::any_of(kernel::ancestry(task), ours)) kill(task, early.signal);
}

}  // namespace

Duration time_to_signal(Duration limit, Duration used, Duration lead) {
  return limit - (lead < limit ? lead : limit / 2) - used;
}

void schedule_signal(const EarlySignal& early, Apid apid) {
  const pid_t task = getpid();
  const pid_t child = fork();
  if (child < 0) throw_errno("cannot start the process that sends --signal");
  if (child > 0) {
    waitpid(child, nullptr, 0);
    return;
  }
  // As a grandchild it is not among the children that the program may wait for.
  kernel::block_all_signals();
  if (fork() == 0) {
    kernel::close_all_except({});
    sigset_t term{};
    sigaddset(&term, SIGTERM);
    static_cast<void>(std::signal(SIGTERM, SIG_DFL));
    pthread_sigmask(SIG_UNBLOCK, &term, nullptr);
    watch_limit(task, early, apid);
  }
  _exit(0);
}

}  // namespace psched::slurm_commands
