#include "psched/criu/criu.h"

#include <fmt/ranges.h>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/process.h"

namespace psched::criu {
namespace {

constexpr auto kTimeBetweenLooks = std::chrono::milliseconds(200);

[[noreturn]] void become_criu(const std::string& program, const Criu::Run& how, int input,
                              int log) {
  try {
    dup2(input, STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    how.prepare();
    std::vector<std::string> words{program, "--no-default-config"};
    if (how.late_options) words.insert(words.end(), {"--config", "/proc/self/fd/0"});
    words.insert(words.end(), how.arguments.begin(), how.arguments.end());
    std::vector<char*> argv(words.size() + 1);
    for (std::size_t at = 0; at < words.size(); ++at) argv[at] = words[at].data();
    execv(program.c_str(), argv.data());
    throw_errno("cannot run {}", program);
  } catch (const std::exception& error) {
    kernel::write_all(log, fmt::format("Error (psched): {}\n", error.what()));
  }
  _exit(1);
}

// An empty line shows when it has got as far as reading them. False if it has ended instead.
bool await_reader(const kernel::Descriptor& options, const kernel::Process& criu) {
  kernel::write_all(options.get(), "\n");
  for (int unread = 1; unread > 0; ioctl(options.get(), FIONREAD, &unread)) {
    if (criu.ended(std::chrono::milliseconds(1))) return false;
  }
  return true;
}

}  // namespace

std::string complaints_in(std::string_view log) {
  constexpr std::size_t kMostComplaints = 3;
  std::vector<std::string> found;
  for (const std::string_view line : split(log, '\n')) {
    const std::size_t start = line.find("): ", line.find("Error ("));
    // It also probes for programs that it can do without.
    if (start == std::string_view::npos || line.ends_with("exited, status=1")) continue;
    if (found.size() < kMostComplaints) found.push_back(printable(trim(line.substr(start + 2))));
  }
  return found.empty() ? "it gave no reason" : fmt::format("{}", fmt::join(found, "; "));
}

std::string kernel_release() {
  utsname names{};
  uname(&names);
  return names.release;
}

std::string Criu::run(const Run& how) const {
  // In memory, since a full disk is among the things that it has to tell of.
  const kernel::Descriptor log(memfd_create("criu.log", MFD_CLOEXEC));
  auto input = kernel::Pipe::open();
  const pid_t pid = log ? fork() : -1;
  if (pid < 0) throw_errno("cannot start {}", program_);
  if (pid == 0) become_criu(program_, how, input.read.get(), log.get());

  std::optional<kernel::Process> process;
  input.read.close();
  try {
    process = kernel::Process::open(pid);
    if (process && how.late_options && await_reader(input.write, *process))
      kernel::write_all(input.write.get(), how.late_options());
  } catch (const std::exception&) {
    kill(pid, SIGKILL);
    waitpid(pid, nullptr, 0);
    throw;
  }
  input.write.close();
  while (process && !process->ended(kTimeBetweenLooks)) how.meanwhile();
  int status = 0;
  waitpid(pid, &status, 0);
  lseek(log.get(), 0, SEEK_SET);
  std::string output = kernel::read_all(log.get()).value_or("");
  if (WIFSIGNALED(status)) throw Failure("CRIU died of signal {}", WTERMSIG(status));
  if (status != 0) throw Failure("CRIU says: {}", complaints_in(output));
  return output;
}

std::string Criu::version() const {
  const std::string output = run({{"--version"}});
  return printable(trim(kernel::keyed_line(output, "Version:").value_or("unknown")));
}

void Criu::check() const try { run({{"check"}}); } catch (const Error& error) {
  throw Error("{} does not work on Linux {}; a later release of it may. {}", program_,
              kernel_release(), error.what());
}

}  // namespace psched::criu
