#include "psched/client/personal_daemon.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "config/error.h"
#include "config/text.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_defaults.h"
#include "kernel_iface/self_process.h"

namespace psched::client {
namespace {

[[noreturn]] void become_daemon(const std::string& program, const std::string& directory, int log,
                                int ready) {
  sigset_t none;
  sigemptyset(&none);
  // Ignoring a signal discards any that is pending.
  for (int number = 1; number < NSIG; ++number) {
    (void)signal(number, SIG_IGN);
    (void)signal(number, SIG_DFL);
  }
  sigprocmask(SIG_SETMASK, &none, nullptr);

  // Out of the way first: the caller may have had any of 0 to 2 closed.
  log = fcntl(log, F_DUPFD, STDERR_FILENO + 1);
  ready = fcntl(ready, F_DUPFD, STDERR_FILENO + 1);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(ready, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  kernel::close_all_except({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});

  if (const std::string kept = kernel::restore_defaults(); !kept.empty()) {
    kernel::write_all(STDERR_FILENO,
                      fmt::format("psched: without privilege, this daemon keeps the {} of the "
                                  "command that started it; for one that does not, run psmgr -c "
                                  "shutdown and then aprun true\n",
                                  kept));
  }
  setenv("PSCHED_DIR", directory.c_str(), 1);
  if (chdir("/") == 0) {
    execl(program.c_str(), "psched", "--personal", nullptr);
    execlp("psched", "psched", "--personal", nullptr);
  }
  perror(program.c_str());
  _exit(1);
}

std::string last_line(const std::string& path) {
  const std::string content = kernel::try_read_file(path).value_or("");
  const std::string_view text = trim(content);
  return std::string(text.substr(text.rfind('\n') + 1));
}

}  // namespace

void start_personal_daemon(const protocol::RunDirectory& directory) {
  const std::string program = kernel::program_directory() + "/psched";
  const auto log = kernel::Descriptor::open(directory.log(), O_WRONLY | O_CREAT | O_APPEND);
  // Whatever the umask, the next caller has to open these too.
  fchmod(log.get(), S_IRUSR | S_IWUSR);
  chmod(directory.start_lock().c_str(), S_IRUSR | S_IWUSR);
  auto ready = kernel::Pipe::open();

  // A subreaper would inherit the daemon, and might take it for a stray process of its own.
  int was_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &was_subreaper);
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    if (fork() == 0) become_daemon(program, directory.path(), log.get(), ready.write.get());
    _exit(0);
  }
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  prctl(PR_SET_CHILD_SUBREAPER, was_subreaper);
  if (child < 0) throw_errno("cannot start a personal daemon");

  ready.write.close();
  if (kernel::read_all(ready.read.get()).value_or("").empty()) {
    throw Error("a personal daemon would not start: {} (see {})", last_line(directory.log()),
                directory.log());
  }
}

}  // namespace psched::client
