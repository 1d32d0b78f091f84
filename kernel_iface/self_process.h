// What a launcher does to its own process: signals, children, and the home of its memory.
#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/units.h"
#include "kernel_iface/descriptor.h"

namespace psched::kernel {

// Blocks some signals for good, and hands them out in the order of an event loop.
class SignalQueue {
 public:
  explicit SignalQueue(const std::vector<int>& signals);

  int fd() const { return fd_.get(); }
  std::optional<signalfd_siginfo> next() const;

 private:
  Descriptor fd_;
};

void block_all_signals();
bool is_ignored(int signal);
// For a blocked signal: lets it take its effect if it is pending, and blocks it again.
void take_pending(int signal);
// Ends the process by that signal, without a core file.
[[noreturn]] void die_of(int signal);

// Two connected Unix sockets, closed on exec.
struct SocketPair {
  Descriptor ours;
  Descriptor theirs;

  static SocketPair open(int type);
};

// As fork, for a process with one thread; but the child is born in this v2 cgroup if that is
// allowed.
pid_t fork_into(const std::string& cgroup);
// For a process with one thread. Unlike a move by pid, it waits for no RCU grace period.
bool enter_legacy_cgroup(const std::string& cgroup);

// Among them is the one that listed them, which is closed again.
std::vector<int> open_descriptors();
// Closes every descriptor but these, the standard ones too.
void close_all_except(std::vector<int> kept);

// As ps shows it; at most 15 characters.
void set_process_name(const char* name);
// As ps -f shows it. It overwrites argv, and is cut to its length.
void set_command_line(std::string_view text);
// Whether the process has an ancestor of that name.
bool descends_from(std::string_view name);

// Whether the kernel is writing a core file for it. Quick if its limit allows none.
bool is_dumping_core(pid_t pid);
// By a debugger, or the like.
bool is_traced(pid_t pid);

// While on, descendants that lose their parent become our children.
void adopt_orphans(bool on);
// SIGKILL comes when the parent ends, or at once if `parent` has already.
void die_with_parent(pid_t parent);
// Also those that have ended and are not yet reaped. Only we can free these pids for reuse.
std::vector<pid_t> own_children();
// Kills and reaps our children, and the orphans that this leaves us, until none is left but the
// spared ones and those that we may not signal.
void kill_children(const std::vector<pid_t>& spared = {});

// Later allocations, also after exec, come from this NUMA node or fail. False if it is refused.
bool bind_memory(NumaId node);
// In the kernel's pool, and promised to nobody.
Bytes free_huge_pages();

}  // namespace psched::kernel
