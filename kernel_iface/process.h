// Processes: what /proc says of them, and handles that a reused pid cannot fool.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/fields.h"
#include "config/id_set.h"
#include "config/units.h"
#include "kernel_iface/descriptor.h"

namespace psched::kernel {

// As ps shows the parent of an application's PEs, or of a step's.
inline constexpr const char* kShepherdName = "apshepherd";

// Names one process for as long as the machine stays up.
struct ProcessId {
  pid_t pid = 0;
  std::uint64_t started = 0;  // In clock ticks since boot.

  bool operator==(const ProcessId&) const = default;
  PSCHED_FIELDS(pid, started)
};

struct ProcessStat {
  ProcessId id;
  char state = '?';
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  pid_t terminal_group = -1;  // The foreground process group of its terminal.
  unsigned threads = 0;
  Duration cpu_time{};           // With that of the children that it has waited for.
  Duration children_cpu_time{};  // Theirs alone.
  Bytes resident = 0;
  Cpu last_cpu = 0;
  std::string name;  // The process chooses it.

  bool stopped() const { return state == 'T' || state == 't'; }
  bool has_terminal() const { return terminal_group != -1; }
  bool in_foreground() const { return group == terminal_group; }
};

// Of a process or of one thread; none if it is gone.
std::optional<ProcessStat> stat_process(pid_t pid);
// The process itself, its parent, and so on up to init. Anyone can make a chain of thousands, which
// would be slow to read, so this throws past kMostAncestors.
inline constexpr std::size_t kMostAncestors = 128;
std::vector<ProcessStat> ancestry(pid_t pid);
std::optional<uid_t> real_user(pid_t pid);
// Who logged in, whatever su or sudo has done since. None if the kernel keeps no such record.
std::optional<uid_t> login_user(pid_t pid);
std::vector<pid_t> threads_of(pid_t pid);
// Parents come before their children. The root is left out.
std::vector<pid_t> descendants(pid_t root);
// Of a process or thread, in its own pid namespace; zero if it is gone.
pid_t own_pid_of(pid_t pid);
// Our pids for the threads of its descendants, by their own.
std::map<pid_t, pid_t> threads_beneath(pid_t root);
// To the nanosecond, over all its threads.
std::optional<Duration> cpu_time_of(pid_t pid);

// Without CONFIG_PROC_CHILDREN it has to read every process's parent, which it does once.
class ChildFinder {
 public:
  ChildFinder();
  std::vector<pid_t> children_of(pid_t parent) const;

 private:
  std::map<pid_t, std::vector<pid_t>> by_parent_;
};

// Of a thread; 0 is the caller. Empty if it is gone.
CpuSet affinity(pid_t thread);
bool set_affinity(pid_t thread, const CpuSet& cpus);

// Whether Process has pidfds (Linux 5.3), and whether it can copy descriptors (5.6).
bool has_pidfds();
bool can_copy_descriptors();

// A pidfd. Where the kernel has none it is /proc/PID, and the process's end has to be looked for.
class Process {
 public:
  // None if the process is gone, or if the pid now belongs to another. They throw if they
  // cannot tell, as when no descriptor is left.
  static std::optional<Process> open(pid_t pid);
  static std::optional<Process> open(ProcessId id);

  ProcessId id() const { return id_; }
  pid_t pid() const { return id_.pid; }
  // It polls readable once the process has ended. None without pidfds.
  std::optional<int> pidfd() const {
    return has_pidfds() ? std::optional(fd_.get()) : std::nullopt;
  }
  // Without one: how soon to look again, after waiting so long. A short wait ends promptly.
  static Duration pause_after(Duration waited);

  bool signal(int number) const;
  // As sigqueue does.
  bool queue_signal(int number, int value) const;
  // Another descriptor for what it has open as `fd`. Throws unless we may trace it.
  Descriptor copy_descriptor(int fd) const;
  bool ended(Duration timeout = {}) const;

 private:
  Process(ProcessId id, Descriptor fd) : id_(id), fd_(std::move(fd)) {}

  bool is_gone_from_proc() const;

  ProcessId id_;
  Descriptor fd_;
};

// A ProcessId means something only beside this.
std::string boot_id();
std::string host_name();

// What a shell command prints on both streams, trimmed. If it fails, that is thrown.
std::string shell_output(const std::string& command);

// The directory that holds the running program, where its sibling programs are.
std::string program_directory();
// As exec takes them, with a null pointer at the end.
std::vector<char*> pointers_to(std::vector<std::string>& words);

}  // namespace psched::kernel
