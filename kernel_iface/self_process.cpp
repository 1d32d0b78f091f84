#include "kernel_iface/self_process.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "config/error.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/process.h"
#include "kernel_iface/system_calls.h"

namespace psched::kernel {

SignalQueue::SignalQueue(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  fd_ = Descriptor(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw_errno("cannot watch for signals");
}

std::optional<signalfd_siginfo> SignalQueue::next() const {
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return info;
}

void block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void take_pending(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

void die_of(int signal) {
  // A limit of zero would not keep it from a core_pattern that is a pipe.
  prctl(PR_SET_DUMPABLE, 0UL);
  kill(getpid(), signal);
  take_pending(signal);
  // The first process of a container cannot be killed so.
  _exit(128 + signal);
}

SocketPair SocketPair::open(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("cannot make a socket pair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

pid_t fork_into(const std::string& cgroup) {
  if (const Descriptor group{::open(cgroup.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)}) {
    if (const pid_t child = sys::fork_into_cgroup(group.get()); child >= 0) return child;
  }
  return fork();
}

bool enter_legacy_cgroup(const std::string& cgroup) {
  const Descriptor tasks(::open((cgroup + "/tasks").c_str(), O_WRONLY | O_CLOEXEC));
  return tasks && write_all(tasks.get(), "0");
}

std::vector<int> open_descriptors() {
  std::vector<int> open;
  for (const std::string& name : list_directory("/proc/self/fd"))
    open.push_back(leading_number<int>(name));
  return open;
}

void close_all_except(std::vector<int> kept) {
  std::sort(kept.begin(), kept.end());
  int first = 0;
  for (const int fd : kept) {
    if (fd > first) sys::close_range(first, fd - 1);
    first = fd + 1;
  }
  if (sys::close_range(first, UINT_MAX)) return;
  // Linux before 5.9 lacks the call, and some containers forbid it.
  for (const int fd : open_descriptors()) {
    if (!std::binary_search(kept.begin(), kept.end(), fd)) close(fd);
  }
}

void set_process_name(const char* name) { prctl(PR_SET_NAME, name); }

void set_command_line(std::string_view text) {
  // "PID (NAME) STATE ...": the 48th and 49th fields bound the strings of argv.
  const std::string stat = try_read_file("/proc/self/stat").value_or("");
  const auto fields = split_blanks(std::string_view(stat).substr(stat.rfind(')') + 1));
  if (fields.size() <= 49 - 3) return;
  const std::uint64_t start = leading_number(fields[48 - 3]);
  const std::uint64_t end = leading_number(fields[49 - 3]);
  if (start != reinterpret_cast<std::uintptr_t>(program_invocation_name) || end <= start) return;
  std::memset(program_invocation_name, 0, end - start);
  text.copy(program_invocation_name, end - start - 1);
}

bool descends_from(std::string_view name) {
  for (pid_t pid = getppid(); pid > 1;) {
    // "PID (NAME) STATE PARENT ...", where the name may hold anything.
    const std::string stat = try_read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
    const std::size_t open = stat.find('(');
    const std::size_t close = stat.rfind(')');
    if (close == std::string::npos || close + 4 >= stat.size()) return false;
    if (stat.compare(open + 1, close - open - 1, name) == 0) return true;
    pid = static_cast<pid_t>(std::strtol(&stat[close + 4], nullptr, 10));
  }
  return false;
}

bool is_dumping_core(pid_t pid) {
  if (rlimit size{}; prlimit(pid, RLIMIT_CORE, nullptr, &size) == 0 && size.rlim_cur == 0) {
    return false;
  }
  const auto status = try_read_file(fmt::format("/proc/{}/status", pid));
  return status && keyed_number(*status, "CoreDumping:") != 0;
}

bool is_traced(pid_t pid) {
  const auto status = try_read_file(fmt::format("/proc/{}/status", pid));
  return status && keyed_number(*status, "TracerPid:") != 0;
}

void adopt_orphans(bool on) { prctl(PR_SET_CHILD_SUBREAPER, on ? 1UL : 0UL); }

void die_with_parent(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, static_cast<unsigned long>(SIGKILL));
  if (getppid() != parent) kill(getpid(), SIGKILL);
}

std::vector<pid_t> own_children() {
  const auto has_child = [](idtype_t kind, pid_t pid) {
    siginfo_t info{};
    return waitid(kind, pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
  };
  if (!has_child(P_ALL, 0)) return {};
  std::vector<pid_t> found = descendants(getpid());
  std::erase_if(found, [&](pid_t pid) { return !has_child(P_PID, pid); });
  return found;
}

void kill_children(const std::vector<pid_t>& spared) {
  for (;;) {
    std::vector<pid_t> killed = own_children();
    std::erase_if(killed, [&](pid_t pid) {
      return std::count(spared.begin(), spared.end(), pid) > 0 || kill(pid, SIGKILL) != 0;
    });
    if (killed.empty()) return;
    for (const pid_t pid : killed) waitpid(pid, nullptr, __WALL);
  }
}

bool bind_memory(NumaId node) {
  constexpr unsigned kWordBits = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask(node / kWordBits + 1);
  mask.back() = 1UL << (node % kWordBits);
  return syscall(SYS_set_mempolicy, MPOL_BIND, mask.data(), mask.size() * kWordBits + 1) == 0;
}

Bytes free_huge_pages() {
  const std::string figures = try_read_file("/proc/meminfo").value_or("");
  const auto figure = [&](std::string_view label) -> Bytes {
    const std::size_t at = figures.find(label);
    return at == std::string::npos ? 0 : std::strtoull(&figures[at + label.size()], nullptr, 10);
  };
  const Bytes unused = figure("HugePages_Free:");
  return (unused - std::min(unused, figure("HugePages_Rsvd:"))) * figure("Hugepagesize:") * kKiB;
}

}  // namespace psched::kernel
