#include "psched/daemon/guardian.h"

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

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/realtime.h"
#include "psched/daemon/descriptor_budget.h"
#include "psched/daemon/file_lock.h"
#include "psched/daemon/log.h"
#include "psched/daemon/roll.h"
#include "psched/daemon/strays.h"

namespace psched::daemon {
namespace {

constexpr int kDaemonLink = STDIN_FILENO;
constexpr int kParentDeath = SIGUSR1;

// An application in the guardian's care.
class Ward {
 public:
  explicit Ward(Entry entry) : entry_(std::move(entry)), team_(entry_.team) {
    if (entry_.aprun) aprun_ = kernel::Process::open(*entry_.aprun);
    for (const kernel::ProcessId root : entry_.team.roots) {
      if (auto process = kernel::Process::open(root)) roots_.push_back(std::move(*process));
    }
  }

  // The daemon may have died between writing a suspension down and carrying it out.
  void release() const {
    team_.freezer().processes();  // Under `signals`, this is what finds them.
    if (!entry_.holds.any()) return team_.freezer().thaw();
    team_.freezer().freeze();
    team_.freezer().frozen();
  }

  // True once nothing is left of it.
  bool tend(const Roll& roll) {
    const bool orphaned = entry_.aprun && (!aprun_ || aprun_->ended());
    const bool awaits_shepherd = entry_.aprun && entry_.team.roots.empty();
    const bool over =
        !awaits_shepherd &&
        std::ranges::all_of(roots_, [](const kernel::Process& root) { return root.ended(); });
    if (orphaned || over || !entry_.verdict.empty()) {
      if (!team_.dissolve()) return false;
      entry_.ended = entry_.ended.value_or(kernel::wall_now());
      roll.save(entry_);
      return true;
    }
    if (aprun_) follow_terminal(roll);
    return false;
  }

 private:
  // Ctrl-Z and fg have nobody else to tell.
  void follow_terminal(const Roll& roll) {
    const bool stopped = is_stopped(*aprun_);
    // Just after Ctrl-Z, aprun is still running for a moment, so a change must be seen twice.
    const bool steady = std::exchange(seen_stopped_, stopped) == stopped;
    if (!steady || entry_.holds.terminal == stopped) return;
    entry_.holds.terminal = stopped;
    roll.save(entry_);
    release();
  }

  static bool is_stopped(const kernel::Process& process) {
    const auto stat = kernel::stat_process(process.pid());
    return stat && stat->state == 'T';
  }

  Entry entry_;
  kernel::Apteam team_;
  std::optional<kernel::Process> aprun_;
  std::vector<kernel::Process> roots_;
  std::optional<bool> seen_stopped_;
};

// One at a time, so that the limit on open files cannot leave any frozen.
void release_all(const std::vector<Entry>& entries) {
  for (const Entry& entry : entries) {
    try {
      Ward(entry).release();
    } catch (const std::exception& error) {
      log::error("the guardian cannot thaw application {}: {}", entry.posting.apid, error.what());
    }
  }
}

// Returns the launched applications.
std::vector<Entry> thaw_everything(const Roll& roll) {
  std::vector<Entry> entries = roll.load();
  thaw_strays(roll, entries);
  std::erase_if(entries, [](const Entry& entry) { return entry.places.empty() || entry.account; });
  release_all(entries);
  return entries;
}

// Until the last has ended, or the next daemon's guardian asks to take over.
void tend_all(const Roll& roll, const std::vector<Entry>& entries, const FileLock& relief) {
  constexpr auto kPause = std::chrono::milliseconds(50);
  const auto relieved = [&] { return relief.held_by_another() || relief.superseded(); };
  if (!entries.empty()) {
    log::info(
        "{} without a daemon, unsliced, until one starts",
        counted(entries.size(), "application") + (entries.size() == 1 ? " goes on" : " go on"));
    std::this_thread::sleep_for(kPause / 5);
    if (relieved()) return;
    // Once more: one of the daemon's threads may have finished a freeze after we heard of its
    // death, and /proc can leave a child out while its siblings exit.
    release_all(entries);
  }
  // A ward keeps files open, so with too many the last wait until others have ended.
  const std::size_t most_wards = std::max<std::size_t>(raise_descriptor_limit() / 8, 1);
  std::list<Ward> wards;
  for (auto next = entries.begin(); !relieved(); std::this_thread::sleep_for(kPause)) {
    try {
      while (next != entries.end() && wards.size() < most_wards) wards.emplace_back(*next++);
      wards.remove_if([&](Ward& ward) { return ward.tend(roll); });
    } catch (const std::exception& error) {
      log::debug("the guardian will try again: {}", error.what());
    }
    if (wards.empty() && next == entries.end()) return roll.tidy();
  }
}

// A second process, for the guardian that is killed together with its daemon. It returns at once in
// the guardian, and stands down when that ends by itself or another takes its place.
class Standby {
 public:
  Standby(const protocol::RunDirectory& directory, const std::optional<kernel::Process>& daemon) {
    const auto guardian = kernel::Process::open(getpid());
    if (!guardian || (pid_ = fork()) != 0) return;
    try {
      dup2(STDERR_FILENO, kDaemonLink);
      const FileLock duty(directory.guardian_lock(), 0);
      const FileLock relief(directory.guardian_lock(), 1);
      while (!guardian->ended(std::chrono::hours(1))) continue;
      if (awaits_daemons_end(daemon, duty) && duty.try_lock()) {
        const Roll roll(directory);
        tend_all(roll, thaw_everything(roll), relief);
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
  static bool awaits_daemons_end(const std::optional<kernel::Process>& daemon,
                                 const FileLock& duty) {
    while (daemon && !daemon->ended(std::chrono::milliseconds(20))) {
      if (duty.held_by_another() || duty.superseded()) return false;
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
bool outlive(const std::optional<kernel::Process>& daemon, const kernel::Descriptor& death,
             Duration patience) {
  // Silence is counted in parts, so that a pause of the whole machine costs only one of them.
  constexpr int kParts = 4;
  const auto part = std::chrono::ceil<std::chrono::milliseconds>(patience / kParts).count();
  std::array<pollfd, 2> watched{{{kDaemonLink, POLLIN, 0}, {death.get(), POLLIN, 0}}};
  bool heard = false;
  for (int silent = 0; silent < kParts;) {
    // A daemon may take as long as it needs to start.
    if (poll(watched.data(), watched.size(), heard ? static_cast<int>(part) : -1) == 0) ++silent;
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

void guard(const protocol::RunDirectory& directory, Duration patience) {
  prctl(PR_SET_NAME, kGuardianName);
  // Whatever is sent to stop the daemon must not stop us first.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  kernel::run_eagerly();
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
  const FileLock duty(directory.guardian_lock(), 0);
  const FileLock relief(directory.guardian_lock(), 1);
  relief.lock();
  duty.lock();
  relief.unlock();
  send(kDaemonLink, "+", 1, MSG_NOSIGNAL);

  const bool killed = outlive(daemon, death, patience);
  const Roll roll(directory);
  const std::vector<Entry> entries = thaw_everything(roll);
  if (killed) {
    log::error("the daemon was silent for {}, so the guardian killed it",
               format_duration(patience));
  }
  if (!entries.empty()) shutdown(kDaemonLink, SHUT_RDWR);
  tend_all(roll, entries, relief);
}

}  // namespace psched::daemon
