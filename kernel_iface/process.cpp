#include "kernel_iface/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <thread>

#include "config/error.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/system_calls.h"

namespace psched::kernel {
namespace {

// Room for the most CPUs that Linux can be built for.
using CpuMask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

std::vector<pid_t> numbered_entries(const std::string& directory) {
  std::vector<pid_t> ids;
  for (const std::string& name : list_directory(directory)) {
    if (const auto id = leading_number<pid_t>(name); id != 0) ids.push_back(id);
  }
  return ids;
}

std::vector<pid_t> listed_children(pid_t parent) {
  std::vector<pid_t> children;
  for (const pid_t thread : threads_of(parent)) {
    const std::string listed =
        try_read_file(fmt::format("/proc/{}/task/{}/children", parent, thread)).value_or("");
    for (const auto child : split_blanks(listed)) children.push_back(leading_number<pid_t>(child));
  }
  return children;
}

// As pidfd_open, it refuses a thread that does not lead its process.
int open_in_proc(pid_t pid) {
  if (syscall(SYS_tgkill, pid, pid, 0) != 0 && errno != EPERM) return -1;
  return open(fmt::format("/proc/{}", pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

}  // namespace

std::optional<ProcessStat> stat_process(pid_t pid) {
  const auto text = try_read_file(fmt::format("/proc/{}/stat", pid));
  if (!text) return std::nullopt;
  // The name before these may itself hold blanks and parentheses.
  const std::size_t name_start = text->find('(') + 1;
  const std::size_t name_end = text->rfind(')');
  const auto fields = split_blanks(std::string_view(*text).substr(name_end + 1));
  if (fields.size() < 37) return std::nullopt;
  // Numbered as in proc(5).
  const auto field = [&](int number) { return leading_number<std::int64_t>(fields[number - 3]); };
  static const long ticks_per_second = sysconf(_SC_CLK_TCK);
  const auto time = [](std::int64_t ticks) {
    return Duration(ticks * 1'000'000 / ticks_per_second);
  };
  return ProcessStat{.id = {pid, static_cast<std::uint64_t>(field(22))},
                     .state = fields[0][0],
                     .parent = static_cast<pid_t>(field(4)),
                     .group = static_cast<pid_t>(field(5)),
                     .session = static_cast<pid_t>(field(6)),
                     .terminal_group = static_cast<pid_t>(field(8)),
                     .threads = static_cast<unsigned>(field(20)),
                     .cpu_time = time(field(14) + field(15) + field(16) + field(17)),
                     .children_cpu_time = time(field(16) + field(17)),
                     .resident = static_cast<Bytes>(field(24) * getpagesize()),
                     .last_cpu = static_cast<Cpu>(field(39)),
                     .name = text->substr(name_start, name_end - name_start)};
}

std::optional<uid_t> login_user(pid_t pid) {
  const auto text = try_read_file(fmt::format("/proc/{}/loginuid", pid));
  if (!text || leading_number<uid_t>(*text) == static_cast<uid_t>(-1)) return std::nullopt;
  return leading_number<uid_t>(*text);
}

std::vector<ProcessStat> ancestry(pid_t pid) {
  std::vector<ProcessStat> line;
  while (pid > 0) {
    const auto stat = stat_process(pid);
    // A parent younger than its child is a stranger with a reused pid.
    if (!stat || (!line.empty() && stat->id.started > line.back().id.started)) break;
    if (line.size() == kMostAncestors) {
      throw Error("this process has more than {} ancestors; start it from a shallower one",
                  kMostAncestors);
    }
    line.push_back(*stat);
    pid = stat->parent;
  }
  return line;
}

std::optional<uid_t> real_user(pid_t pid) {
  const auto status = try_read_file(fmt::format("/proc/{}/status", pid));
  const auto ids = status ? keyed_line(*status, "Uid:") : std::nullopt;
  if (!ids) return std::nullopt;
  return leading_number<uid_t>(*ids);
}

std::vector<pid_t> threads_of(pid_t pid) {
  return numbered_entries(fmt::format("/proc/{}/task", pid));
}

ChildFinder::ChildFinder() {
  static const bool kernel_lists_them = access("/proc/thread-self/children", R_OK) == 0;
  if (kernel_lists_them) return;
  for (const pid_t pid : numbered_entries("/proc")) {
    if (const auto stat = stat_process(pid)) by_parent_[stat->parent].push_back(pid);
  }
}

std::vector<pid_t> ChildFinder::children_of(pid_t parent) const {
  if (by_parent_.empty()) return listed_children(parent);
  const auto found = by_parent_.find(parent);
  return found == by_parent_.end() ? std::vector<pid_t>() : found->second;
}

std::vector<pid_t> descendants(pid_t root) {
  const ChildFinder finder;
  std::vector<pid_t> found = finder.children_of(root);
  for (std::size_t next = 0; next < found.size(); ++next) {
    const std::vector<pid_t> children = finder.children_of(found[next]);
    found.insert(found.end(), children.begin(), children.end());
  }
  return found;
}

pid_t own_pid_of(pid_t pid) {
  const std::string status = try_read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const auto pids = split_blanks(keyed_line(status, "NSpid:").value_or(""));
  return pids.empty() ? 0 : leading_number<pid_t>(pids.back());
}

std::map<pid_t, pid_t> threads_beneath(pid_t root) {
  std::map<pid_t, pid_t> ours;
  for (const pid_t pid : descendants(root)) {
    for (const pid_t thread : threads_of(pid)) ours.emplace(own_pid_of(thread), thread);
  }
  ours.erase(0);
  return ours;
}

std::optional<Duration> cpu_time_of(pid_t pid) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) {
    return std::nullopt;
  }
  return std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec / 1000);
}

CpuSet affinity(pid_t thread) {
  CpuMask mask{};
  CpuSet cpus;
  if (sched_getaffinity(thread, sizeof mask, mask.data()) != 0) return cpus;
  int left = CPU_COUNT_S(sizeof mask, mask.data());
  for (Cpu cpu = 0; left > 0; ++cpu) {
    if (!CPU_ISSET_S(cpu, sizeof mask, mask.data())) continue;
    cpus.insert(cpu);
    --left;
  }
  return cpus;
}

bool set_affinity(pid_t thread, const CpuSet& cpus) {
  CpuMask mask{};
  for (const Cpu cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  return sched_setaffinity(thread, sizeof mask, mask.data()) == 0;
}

// Some containers answer EPERM for a call that they do not know.
bool has_pidfds() {
  static const bool has = sys::pidfd_open(-1) < 0 && errno == EINVAL;
  return has;
}

bool can_copy_descriptors() {
  return has_pidfds() && sys::pidfd_getfd(-1, 0) < 0 && errno == EBADF;
}

std::optional<Process> Process::open(pid_t pid) {
  Descriptor fd(has_pidfds() ? sys::pidfd_open(pid) : open_in_proc(pid));
  if (!fd && errno != ESRCH && errno != EINVAL && errno != ENOENT) {
    throw_errno("cannot watch process {}", pid);
  }
  const auto stat = fd ? stat_process(pid) : std::nullopt;
  if (!stat && (errno == EMFILE || errno == ENFILE)) throw_errno("cannot watch process {}", pid);
  if (!stat) return std::nullopt;
  Process process(stat->id, std::move(fd));
  // Only if it is still there was it the one whose start time we read.
  if (process.ended()) return std::nullopt;
  return process;
}

std::optional<Process> Process::open(ProcessId id) {
  auto process = open(id.pid);
  if (process && process->id() != id) process.reset();
  return process;
}

bool Process::signal(int number) const {
  if (sys::pidfd_send_signal(fd_.get(), number, nullptr)) return true;
  return !has_pidfds() && !ended() && kill(id_.pid, number) == 0;
}

bool Process::queue_signal(int number, int value) const {
  siginfo_t info{};
  info.si_signo = number;
  info.si_code = SI_QUEUE;
  info.si_pid = getpid();
  info.si_uid = getuid();
  info.si_value.sival_int = value;
  if (sys::pidfd_send_signal(fd_.get(), number, &info)) return true;
  return !has_pidfds() && !ended() && sigqueue(id_.pid, number, info.si_value) == 0;
}

Descriptor Process::copy_descriptor(int fd) const {
  Descriptor copy(sys::pidfd_getfd(fd_.get(), fd));
  if (!copy) throw_errno("cannot copy descriptor {} of process {}", fd, id_.pid);
  return copy;
}

bool Process::ended(Duration timeout) const {
  if (has_pidfds()) {
    pollfd watched{.fd = fd_.get(), .events = POLLIN};
    const auto limit = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
    return TEMP_FAILURE_RETRY(poll(&watched, 1, static_cast<int>(limit))) > 0;
  }
  for (const Time began = now(); !is_gone_from_proc();) {
    const Duration waited = now() - began;
    if (waited >= timeout) return false;
    std::this_thread::sleep_for(std::min(pause_after(waited), timeout - waited));
  }
  return true;
}

Duration Process::pause_after(Duration waited) {
  using std::chrono::milliseconds;
  return std::clamp<Duration>(waited / 8, milliseconds(1), milliseconds(200));
}

// The folder that we hold is that process's, and is empty once it is reaped. Its first thread is a
// zombie as soon as it exits, though others may run on.
bool Process::is_gone_from_proc() const {
  const auto stat = stat_process(id_.pid);
  if (faccessat(fd_.get(), "stat", F_OK, 0) != 0) return true;
  return stat && (stat->state == 'Z' || stat->state == 'X') && stat->threads <= 1;
}

std::string boot_id() {
  return std::string(trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or("")));
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

// The status comes in the text, since a caller that ignores SIGCHLD gets none from pclose().
std::string shell_output(const std::string& command) {
  const std::string whole = fmt::format("{{ {}; }} </dev/null 2>&1 && printf '\\0'", command);
  // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): no caller passes a user's text.
  FILE* shell = popen(whole.c_str(), "re");
  if (shell == nullptr) throw_errno("cannot run {}", command);
  const std::string said = read_all(fileno(shell)).value_or("");
  pclose(shell);
  if (!said.ends_with('\0')) throw Error("{}", printable(trim(said)));
  return std::string(trim(std::string_view(said).substr(0, said.size() - 1)));
}

std::string program_directory() {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t length = readlink("/proc/self/exe", buffer.data(), buffer.size());
  if (length < 0) throw_errno("cannot find this program's own file");
  const std::string_view path(buffer.data(), length);
  return std::string(path.substr(0, path.rfind('/')));
}

}  // namespace psched::kernel
