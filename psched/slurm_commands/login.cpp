#include "psched/slurm_commands/login.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "config/error.h"
#include "config/text.h"
#include "kernel_iface/process.h"

namespace psched::slurm_commands {
namespace {

// It parts the variables from whatever the profile prints.
constexpr std::string_view kMark = "PSCHED_LOGIN_ENDS_HERE";
constexpr unsigned kSecondsForLogin = 120;

[[noreturn]] void become_login(const std::string& shell, const std::string& home, int output) {
  setsid();
  alarm(kSecondsForLogin);
  const int null = open("/dev/null", O_RDWR);
  dup2(null, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(null, STDERR_FILENO);
  std::ignore = chdir(home.c_str());
  Environment start{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + home, "SHELL=" + shell};
  assign(start, "USER LOGNAME", user_name());
  execute(shell,
          {"-" + shell.substr(shell.rfind('/') + 1), "-c",
           fmt::format("echo {}; /usr/bin/env -0", kMark)},
          start);
  _exit(1);
}

}  // namespace

std::string user_name() {
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_name : std::to_string(getuid());
}

std::pair<std::string, std::string> group_number_and_name(uid_t uid) {
  const passwd* user = getpwuid(uid);
  if (user == nullptr) return {};
  const std::string number = std::to_string(user->pw_gid);
  const group* found = getgrgid(user->pw_gid);
  return {number, found != nullptr ? found->gr_name : ""};
}

std::string commands_folder() {
  return (std::filesystem::path(kernel::program_directory()) / PSCHED_SLURM_BIN).lexically_normal();
}

Environment login_environment() {
  const passwd* user = getpwuid(getuid());
  // An account that only runs services may have no shell to log in to.
  const bool has_shell = user != nullptr && std::string_view(user->pw_shell).ends_with("sh");
  const std::string shell = has_shell ? user->pw_shell : "/bin/sh";
  const std::string home =
      value_in(own_environment(), "HOME").value_or(user != nullptr ? user->pw_dir : "/");
  // A pipe would be held open by any daemon that the profile starts.
  const kernel::Descriptor output(memfd_create("login", MFD_CLOEXEC));
  const pid_t child = output ? fork() : -1;
  if (child < 0) throw_errno("cannot run a login for the job's environment");
  if (child == 0) become_login(shell, home, output.get());
  waitpid(child, nullptr, 0);
  lseek(output.get(), 0, SEEK_SET);
  const std::string said = kernel::read_all(output.get()).value_or("");
  const std::size_t mark = said.find(fmt::format("{}\n", kMark));
  if (mark == std::string::npos) {
    throw Error(
        "a login to {} gave no environment for the job; mend your profile, or give --export=ALL",
        shell);
  }
  Environment found;
  for (const std::string_view entry :
       split(std::string_view(said).substr(mark + kMark.size() + 1), '\0')) {
    if (entry.find('=') != std::string_view::npos) found.emplace_back(entry);
  }
  unassign(found, "PWD OLDPWD SHLVL _");
  assign(found, "PATH", commands_folder() + ':' + value_in(found, "PATH").value_or(""));
  return found;
}

}  // namespace psched::slurm_commands
