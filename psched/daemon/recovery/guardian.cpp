#include "psched/daemon/recovery/guardian.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <thread>

#include "config/error.h"
#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/realtime.h"
#include "kernel_iface/usage.h"
#include "psched/daemon/recovery/file_lock.h"
#include "psched/daemon/recovery/unrecorded.h"
#include "psched/daemon/runtime/descriptor_budget.h"
#include "psched/daemon/runtime/log.h"
#include "psched/daemon/storage/app_journal.h"

namespace psched::daemon {
namespace {

constexpr int kDaemonLink = STDIN_FILENO;
constexpr int kParentDeath = SIGUSR1;

// An application that has no daemon.
class GuardedApp {
 public:
  explicit GuardedApp(AppRecord record) : record_(std::move(record)), team_(record_.team) {
    record_.lose_daemon();
    if (record_.aprun) aprun_ = kernel::Process::open(*record_.aprun);
    for (const kernel::ProcessId root : record_.team.roots) {
      if (auto process = kernel::Process::open(root)) roots_.push_back(std::move(*process));
    }
  }

  // Thaws it, unless it is suspended. The daemon may have died between writing a suspension down
  // and carrying it out. A shepherd that has yet to join must run, or it never would.
  void apply_suspension() const {
    if (record_.is_stored()) return;
    if (record_.team.found) return void(team_.destroy());
    if (!record_.suspension.any() || record_.team.roots.empty()) return team_.release();
    team_.join();
    team_.freezer().freeze();
    team_.freezer().frozen();
  }

  // True once nothing is left of it.
  bool check(const AppJournal& journal) {
    // It lives on in its image, so these are left over from a stop or a restore.
    if (record_.is_stored()) return team_.destroy();
    const bool orphaned = record_.aprun && (!aprun_ || aprun_->ended());
    const bool over =
        !record_.awaits_shepherd() &&
        std::ranges::all_of(roots_, [](const kernel::Process& root) { return root.ended(); });
    if (orphaned || over || !record_.termination_reason.empty()) {
      record_.out_of_memory |= team_.killed_at_memory_limit();
      if (!team_.destroy()) return false;
      record_.ended = record_.ended.value_or(kernel::wall_now());
      journal.save(record_);
      return true;
    }
    if (aprun_) follow_terminal(journal);
    return false;
  }

 private:
  // Ctrl-Z and fg have nobody else to tell.
  void follow_terminal(const AppJournal& journal) {
    const bool stopped = is_stopped(*aprun_);
    // Just after Ctrl-Z, aprun is still running for a moment, so a change must be seen twice.
    const bool steady = std::exchange(seen_stopped_, stopped) == stopped;
    if (!steady || record_.suspension.terminal == stopped) return;
    record_.suspension.terminal = stopped;
    journal.save(record_);
    apply_suspension();
  }

  static bool is_stopped(const kernel::Process& process) {
    const auto stat = kernel::stat_process(process.pid());
    return stat && stat->state == 'T';
  }

  AppRecord record_;
  kernel::Apteam team_;
  std::optional<kernel::Process> aprun_;
  std::vector<kernel::Process> roots_;
  std::optional<bool> seen_stopped_;
};

// One at a time, so that the limit on open files cannot leave any frozen.
void apply_suspensions(const std::vector<AppRecord>& records) {
  for (const AppRecord& record : records) {
    try {
      GuardedApp(record).apply_suspension();
    } catch (const std::exception& error) {
      log::error("the guardian cannot thaw application {}: {}", record.posting.apid, error.what());
    }
  }
}

// Returns the launched applications.
std::vector<AppRecord> thaw_everything(const AppJournal& journal) {
  std::vector<AppRecord> records = journal.load();
  thaw_unrecorded(journal, records);
  std::erase_if(records, [](const AppRecord& record) {
    return (record.is_stored() ? record.team.freezer.empty() : record.places.empty()) ||
           record.account;
  });
  apply_suspensions(records);
  return records;
}

// Until the last has ended, or the next daemon's guardian asks to take over.
void look_after(const AppJournal& journal, const std::vector<AppRecord>& records,
                const FileLock& takeover) {
  constexpr auto kPause = std::chrono::milliseconds(50);
  const auto taken_over = [&] { return takeover.held_by_another() || takeover.superseded(); };
  if (!records.empty()) {
    log::info(
        "{} without a daemon, unsliced, until one starts",
        counted(records.size(), "application") + (records.size() == 1 ? " goes on" : " go on"));
    std::this_thread::sleep_for(kPause / 5);
    if (taken_over()) return;
    // Once more: one of the daemon's threads may have finished a freeze after we heard of its
    // death, and /proc can leave a child out while its siblings exit.
    apply_suspensions(records);
  }
  // Each keeps files open, so with too many the last wait until others have ended.
  const std::size_t most_guarded = std::max<std::size_t>(raise_descriptor_limit() / 8, 1);
  std::list<GuardedApp> guarded;
  for (auto next = records.begin(); !taken_over(); std::this_thread::sleep_for(kPause)) {
    try {
      while (next != records.end() && guarded.size() < most_guarded) guarded.emplace_back(*next++);
      guarded.remove_if([&](GuardedApp& app) { return app.check(journal); });
    } catch (const std::exception& error) {
      log::debug("the guardian will try again: {}", error.what());
    }
    if (guarded.empty() && next == records.end()) return journal.clean_up();
  }
}

// A second process, for the guardian that is killed together with its daemon. It returns at once in
// the guardian, and leaves when that ends by itself or another takes its place.
class Standby {
 public:
  Standby(const protocol::RunDirectory& directory, const std::optional<kernel::Process>& daemon) {
    const auto guardian = kernel::Process::open(getpid());
    if (!guardian || (pid_ = fork()) != 0) return;
    try {
      dup2(STDERR_FILENO, kDaemonLink);
      const FileLock active(directory.guardian_lock(), 0);
      const FileLock takeover(directory.guardian_lock(), 1);
      while (!guardian->ended(std::chrono::hours(1))) continue;
      if (daemon_ends_first(daemon, active) && active.try_lock()) {
        const AppJournal journal(directory);
        look_after(journal, thaw_everything(journal), takeover);
      }
    } catch (const std::exception& error) {
      log::error("the guardian's standby has failed: {}", error.what());
    }
    _exit(0);
  }
  Standby(const Standby&) = delete;
  Standby& operator=(const Standby&) = delete;
  ~Standby() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  }

 private:
  // False if a new guardian comes first.
  static bool daemon_ends_first(const std::optional<kernel::Process>& daemon,
                                const FileLock& active) {
    while (daemon && !daemon->ended(std::chrono::milliseconds(20))) {
      if (active.held_by_another() || active.superseded()) return false;
    }
    return true;
  }

  pid_t pid_ = 0;
};

// The link alone would close only with the daemon's last thread, which may be deep in a page move.
kernel::Descriptor watch_for_parent_death() {
  sigset_t death;
  sigemptyset(&death);
  sigaddset(&death, kParentDeath);
  prctl(PR_SET_PDEATHSIG, kParentDeath);
  return kernel::Descriptor(signalfd(-1, &death, SFD_CLOEXEC));
}

// Returns when the daemon is gone or going. True if we had to kill it.
bool await_daemons_end(const std::optional<kernel::Process>& daemon,
                       const kernel::Descriptor& death, Duration timeout) {
  // Silence is counted in parts, so that a pause of the whole machine costs only one of them.
  constexpr int kParts = 4;
  const auto part = std::chrono::ceil<std::chrono::milliseconds>(timeout / kParts).count();
  std::array<pollfd, 2> watched{{{kDaemonLink, POLLIN, 0}, {death.get(), POLLIN, 0}}};
  bool heard = false;
  std::uint64_t page_waits = 0;
  // A daemon that waits for the disk with everyone else is slow, not hung. Killing it would thaw
  // the applications that it has stopped for their growth.
  const auto is_thrashing = [&] {
    const std::uint64_t before = std::exchange(page_waits, kernel::page_waits());
    return page_waits != before && kernel::memory_is_low();
  };
  for (int silent = 0; silent < kParts;) {
    // A daemon may take as long as it needs to start.
    if (poll(watched.data(), watched.size(), heard ? static_cast<int>(part) : -1) == 0)
      silent = is_thrashing() ? 0 : silent + 1;
    if (signalfd_siginfo info{}; watched[1].revents != 0 &&
                                 read(death.get(), &info, sizeof info) > 0 && daemon &&
                                 info.ssi_pid == static_cast<unsigned>(daemon->pid())) {
      return false;
    }
    if (watched[0].revents == 0) continue;
    std::array<char, 256> beats;
    if (read(kDaemonLink, beats.data(), beats.size()) <= 0) return false;
    heard = true;
    silent = 0;
  }
  if (daemon && daemon->signal(SIGKILL)) daemon->ended(std::chrono::milliseconds(200));
  return true;
}

}  // namespace

void guard(const protocol::RunDirectory& directory, Duration timeout) {
  prctl(PR_SET_NAME, kGuardianName);
  // Whatever is sent to stop the daemon must not stop us first.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  kernel::run_eagerly();
  kernel::stay_resident();
  const kernel::Descriptor death = watch_for_parent_death();
  ucred starter{};
  socklen_t size = sizeof starter;
  if (getsockopt(kDaemonLink, SOL_SOCKET, SO_PEERCRED, &starter, &size) != 0) {
    throw Error("only psched starts a guardian");
  }
  auto daemon = kernel::Process::open(starter.pid);
  if (getppid() != starter.pid) daemon.reset();

  // Before the locks are opened, since a child would share them.
  const Standby standby(directory, daemon);
  // A guardian holds the first lock. The next one asks for it by holding the second.
  const FileLock active(directory.guardian_lock(), 0);
  const FileLock takeover(directory.guardian_lock(), 1);
  takeover.lock();
  active.lock();
  takeover.unlock();
  send(kDaemonLink, "+", 1, MSG_NOSIGNAL);

  const bool killed = await_daemons_end(daemon, death, timeout);
  const AppJournal journal(directory);
  const std::vector<AppRecord> records = thaw_everything(journal);
  if (killed) {
    log::error("the daemon was silent for {}, so the guardian killed it", format_duration(timeout));
  }
  if (!records.empty()) shutdown(kDaemonLink, SHUT_RDWR);
  look_after(journal, records, takeover);
}

}  // namespace psched::daemon
