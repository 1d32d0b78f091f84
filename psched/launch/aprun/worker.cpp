#include "psched/launch/aprun/worker.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "kernel_iface/clock.h"
#include "kernel_iface/self_process.h"
#include "psched/client/connection.h"
#include "psched/launch/aprun/outcome.h"
#include "psched/launch/aprun/run_notes.h"
#include "psched/launch/aprun/task_setup.h"
#include "psched/launch/aprun/task_streams.h"
#include "psched/launch/common/usage.h"
#include "psched/launch/common/warn.h"
#include "psched/launch/shepherd/pe_starter.h"
#include "psched/launch/shepherd/pe_tracker.h"

namespace psched::launch {
namespace {

constexpr Bytes kRoomForLease = 128 * kKiB;

class Worker {
 public:
  Worker(const Plan& plan, const protocol::ProcessLimits& limits, const StoredSpec& stored,
         protocol::RunnerOrder order)
      : plan_(plan), limits_(limits), stored_(stored), order_(std::move(order)) {
    sigemptyset(&awaited_);
    for (const int signal : {SIGCHLD, SIGTERM, SIGHUP, SIGINT, SIGQUIT})
      sigaddset(&awaited_, signal);
    kernel::adopt_orphans(true);
  }

  void run() {
    while (!must_stop_) {
      const std::vector<protocol::LeasedTask> tasks = lease(false);
      if (tasks.empty() || ftruncate(protocol::kNotesDescriptor, 0) != 0) return;
      reserve_notes(kRoomForLease);
      is_overdue_ = false;
      report_by_ = kernel::now() + protocol::kLongestLease;
      for (const protocol::LeasedTask& task : tasks) {
        await_signal({});
        if (must_stop_ || is_overdue_ || kernel::now() > report_by_) break;
        run_task(task);
      }
    }
  }

 private:
  // Slots outlive upgrades.
  std::vector<protocol::LeasedTask> lease(bool is_busy) const {
    auto daemon = client::Connection::open(protocol::RunDirectory::find()).for_any_release();
    return daemon.ask<protocol::Leased>(protocol::Lease{order_.apid, is_busy}).tasks;
  }

  void run_task(const protocol::LeasedTask& task) {
    protocol::RunNote note{.apid = order_.apid, .index = task.index, .when = kernel::wall_now()};
    if (!add_unsynced(note)) throw_errno("cannot record the start of a task");
    try {
      const pid_t pid = start(task);
      const auto [wait_status, usage] = await_end(pid);
      const Outcome outcome = describe(wait_status, usage);
      note.status = outcome.status();
      if (outcome.fatal_signal()) note.problem = outcome.ending();
      note.use = {usage.cpu_time(), usage.system, usage.largest_process};
      if (was_told_to_end_) note.was_cut_short = true;
    } catch (const std::exception& error) {
      note.problem = error.what();
      shortage_in(error) != 0 ? void(must_stop_ = true) : void(note.status = 1);
    }
    note.when = kernel::wall_now();
    if (!add_unsynced(note)) throw_errno("cannot record the end of a task");
  }

  pid_t start(const protocol::LeasedTask& task) {
    protocol::PatternValues& values = order_.task;
    values.index = task.index;
    values.task = task.id;
    values.earlier_runs = task.earlier_runs;
    values.line = stored_.line(task.index);
    open_streams(stored_.spec, order_);
    // setenv would keep every value for ever.
    *fmt::format_to(index_variable_.data(), "PSCHED_ARRAY_INDEX={}", task.index) = '\0';
    putenv(index_variable_.data());
    Segment segment{.argv = plan_.line.segments.front().argv};
    fill_in(segment, values);
    int cause = 0;
    const pid_t pid = spawn(argv_of(segment).data(), cause);
    if (cause == 0) return pid;
    if (pid > 0) waitpid(pid, nullptr, 0);
    const std::system_error failure(cause, std::generic_category(),
                                    "cannot run " + segment.argv.front());
    if (shortage_in(failure) == 0) warn(failure.what());
    throw std::system_error(failure);
  }

  // posix_spawn cannot set limits.
  // NOLINTBEGIN(*vfork*,*Vfork*,*unsafe-functions)
  [[gnu::noinline]] pid_t spawn(char* const* argv, int& cause) const {
    const pid_t pid = vfork();
    if (pid == 0) {
      exec_program(plan_, plan_.executables.front(), argv, limits_);
      cause = errno;
      _exit(1);
    }
    if (pid < 0) cause = errno;
    return pid;
  }
  // NOLINTEND(*vfork*,*Vfork*,*unsafe-functions)

  // What a task leaves behind has a moment to follow it. After that the slot ends, and its shepherd
  // clears up as after any application.
  std::pair<int, Usage> await_end(pid_t task) {
    int wait_status = 0;
    Usage total;
    for (Time follow_by = Time::max(); kernel::now() < follow_by;) {
      await_signal(std::min(report_by_, follow_by) - kernel::now());
      int status = 0;
      rusage counts{};
      pid_t ended = 0;
      while ((ended = wait4(-1, &status, WNOHANG | __WALL, &counts)) > 0) {
        const Usage usage = Usage::of(counts);
        total = {total.user + usage.user, total.system + usage.system,
                 std::max(total.largest_process, usage.largest_process),
                 total.blocks_in + usage.blocks_in, total.blocks_out + usage.blocks_out};
        if (ended != task) continue;
        wait_status = status;
        follow_by = kernel::now() + PeTracker::kTimeToFollow;
      }
      if (ended < 0) return {wait_status, total};
      if (kernel::now() >= report_by_) give_back_rest();
    }
    must_stop_ = true;
    return {wait_status, total};
  }

  void await_signal(Duration most) {
    const auto [whole, rest] =
        std::div(std::clamp<Duration>(most, {}, std::chrono::hours(1)).count(), 1'000'000L);
    const timespec timeout{whole, rest * 1000};
    const int signal = sigtimedwait(&awaited_, nullptr, &timeout);
    if (signal > 0 && signal != SIGCHLD) must_stop_ = was_told_to_end_ = true;
  }

  // So that they do not wait for a task that takes long. The daemon may have heard even if it does
  // not answer.
  void give_back_rest() {
    is_overdue_ = true;
    try {
      lease(true);
      report_by_ = Time::max();
    } catch (const Error&) {
      report_by_ = kernel::now() + protocol::kLongestLease;
    }
  }

  // In its output, as aprun would.
  Outcome describe(int wait_status, const Usage& usage) const {
    Outcome outcome;
    const CommandLine& line = plan_.line;
    if (const Report failure{Report::failed, 0, wait_status, 0, usage.cpu_time()};
        wait_status != 0) {
      const std::string sentence = outcome.failed(failure, limits_);
      if (!line.quiet || !speaks_for_itself(failure, 1, limits_)) warn(sentence);
      if (!line.quiet) kernel::write_all(STDERR_FILENO, outcome.summary(order_.apid));
    }
    if (!line.quiet && line.resources_to)
      kernel::write_all(*line.resources_to, usage.line(order_.apid));
    return outcome;
  }

  const Plan& plan_;
  const protocol::ProcessLimits& limits_;
  const StoredSpec& stored_;
  protocol::RunnerOrder order_;
  sigset_t awaited_{};  // All signals are blocked, as in the shepherd.
  std::array<char, 32> index_variable_{};
  Time report_by_;
  bool is_overdue_ = false;
  bool must_stop_ = false;
  bool was_told_to_end_ = false;
};

}  // namespace

void work_in_slot(const Plan& plan, const protocol::ProcessLimits& limits, const StoredSpec& stored,
                  protocol::RunnerOrder order) try {
  Worker(plan, limits, stored, std::move(order)).run();
} catch (const std::exception&) {
  // Our standard error is the last task's, and this is no concern of that.
  return;
}

}  // namespace psched::launch
