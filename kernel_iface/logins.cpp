#include "kernel_iface/logins.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

bool has_the_same(pid_t pid, std::string_view link) {
  struct stat ours {};
  struct stat its {};
  return stat(fmt::format("/proc/self/{}", link).c_str(), &ours) == 0 &&
         stat(fmt::format("/proc/{}/{}", pid, link).c_str(), &its) == 0 &&
         ours.st_dev == its.st_dev && ours.st_ino == its.st_ino;
}

}  // namespace

bool is_login_group(const Cgroup& group) {
  const std::string path = group.path() + '/';
  return path.ends_with(".scope/") ||
         (path.find(".scope/") == std::string::npos && path.find(".service/") == std::string::npos);
}

bool is_in_container(pid_t pid) {
  return !has_the_same(pid, "root") || !has_the_same(pid, "ns/pid");
}

// By the links' names, since a stat would wait for a file's server.
bool serves_terminal_or_gpu(pid_t pid) {
  const std::string folder = fmt::format("/proc/{}/fd", pid);
  return std::ranges::any_of(list_directory(folder), [&](const std::string& number) {
    std::error_code closed;
    const std::filesystem::path file = std::filesystem::read_symlink(folder + '/' + number, closed);
    return file == "/dev/ptmx" || file == "/dev/pts/ptmx" || file == "/dev/nvidia-uvm" ||
           file == "/dev/kfd";
  });
}

std::optional<int> pending_signal(pid_t pid) {
  const std::string status = try_read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const auto set = [&](std::string_view key) {
    return leading_number(trim(keyed_line(status, key).value_or("")), 16);
  };
  const std::uint64_t pending = set("ShdPnd:") & ~set("SigBlk:");
  for (const int signal : {SIGINT, SIGTSTP, SIGQUIT, SIGTERM, SIGHUP}) {
    if ((pending >> static_cast<unsigned>(signal - 1) & 1U) != 0) return signal;
  }
  return std::nullopt;
}

}  // namespace psched::kernel
