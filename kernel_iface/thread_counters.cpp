#include "kernel_iface/thread_counters.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

// All who map one get the same inode, and no memory in common.
bool is_device(std::string_view path) {
  return path.starts_with("anon_inode:") ||
         (path.starts_with("/dev/") && !path.starts_with("/dev/shm/") &&
          !path.starts_with("/dev/hugepages") && path != "/dev/zero");
}

}  // namespace

bool has_thread_counters() { return access("/proc/self/schedstat", R_OK) == 0; }

std::optional<ThreadCounters> thread_counters(pid_t process, pid_t thread) {
  const std::string folder = fmt::format("/proc/{}/task/{}/", process, thread);
  const auto status = try_read_file(folder + "status");
  const std::string counts = try_read_file(folder + "schedstat").value_or("");
  const auto nanoseconds = split_blanks(counts);
  if (!status || nanoseconds.size() < 2) return std::nullopt;
  return ThreadCounters{
      .runnable = trim(keyed_line(*status, "State:").value_or("")).starts_with('R'),
      .blocks = keyed_number(*status, "voluntary_ctxt_switches:"),
      .ran = Duration(leading_number(nanoseconds[0]) / 1000),
      .queued = Duration(leading_number(nanoseconds[1]) / 1000)};
}

bool has_yielded(pid_t thread) {
  const std::string stack = try_read_file(fmt::format("/proc/{}/stack", thread)).value_or("");
  return stack.find("sched_yield") != std::string::npos;
}

bool stopped_in_yield(pid_t thread) {
  const std::string call = try_read_file(fmt::format("/proc/{}/syscall", thread)).value_or("");
  return call.starts_with(fmt::format("{} ", SYS_sched_yield)) &&
         try_read_file(fmt::format("/proc/{}/stack", thread));
}

std::set<std::string> shared_memory_of(pid_t pid) {
  std::set<std::string> objects;
  const std::string maps = try_read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
  for (const std::string_view line : split(maps, '\n')) {
    // Whoever waits for a named semaphore sleeps.
    if (line.find(" rw-s ") == std::string_view::npos ||
        line.find("/dev/shm/sem.") != std::string_view::npos) {
      continue;
    }
    const auto fields = split_blanks(line);
    if (fields.size() > 5 && is_device(fields[5])) continue;
    if (fields.size() > 4) objects.insert(fmt::format("{} {}", fields[3], fields[4]));
  }
  return objects;
}

}  // namespace psched::kernel
