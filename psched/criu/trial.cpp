#include "psched/criu/trial.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <functional>
#include <thread>

#include "config/error.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/criu/criu.h"
#include "psched/criu/scratch_folder.h"
#include "psched/protocol/checkpoint.h"

namespace psched::criu {
namespace {

// The first that restores a thread's rseq area, which glibc has used since 2.35.
constexpr const char* kOldestCriu = "3.17";
constexpr int kStatusOfSurvivor = 42;

// Runs `work` in a child, and throws here what it throws there.
void in_child(const std::function<void()>& work) {
  auto said = kernel::Pipe::open();
  const pid_t child = fork();
  if (child < 0) throw_errno("cannot fork");
  if (child == 0) {
    try {
      work();
    } catch (const std::exception& error) {
      kernel::write_all(said.write.get(), error.what());
      _exit(1);
    }
    _exit(0);
  }
  said.write.close();
  const std::string failure = kernel::read_all(said.read.get()).value_or("");
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) throw Error("{}", failure.empty() ? "the trial was killed" : failure);
}

// By an exec, so that its files are those of this mount namespace. Returns once it has none open.
pid_t start_trial_process(const std::string& program) {
  auto ready = kernel::Pipe::open();
  const pid_t pid = fork();
  if (pid < 0) throw_errno("cannot fork");
  if (pid == 0) {
    dup2(ready.write.get(), STDOUT_FILENO);
    execl(program.c_str(), "psched_criu", kTrialArgument, nullptr);
    _exit(1);
  }
  ready.write.close();
  kernel::read_all(ready.read.get());
  return pid;
}

// As the first process of a pid namespace, where the trial's pid stays free, and which takes
// whatever is left with it.
void dump_and_restore(const Criu& criu, const std::string& images) {
  const std::string program = kernel::program_directory() + '/' + protocol::kCheckpointProgram;
  if (chdir("/") != 0 || unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
      mount("proc", "/proc", "proc", 0, nullptr) != 0)
    throw_errno("cannot mount /proc for a trial process");
  const pid_t pid = start_trial_process(program);
  criu.run(
      {{"dump", "--tree", std::to_string(pid), "--images-dir", images, "--manage-cgroups=ignore"}});
  if (waitpid(pid, nullptr, WNOHANG) == 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
  criu.run({{"restore", "--images-dir", images, "--restore-detached", "--manage-cgroups=ignore"}});
  kill(pid, SIGUSR1);
  int status = 0;
  if (const auto restored = kernel::Process::open(pid)) restored->ended(std::chrono::minutes(1));
  if (waitpid(pid, &status, WNOHANG) != pid) throw Error("it did not come back");
  if (WIFSIGNALED(status)) throw Error("it died of signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != kStatusOfSurvivor) throw Error("it did not go on where it was");
}

}  // namespace

int be_trial_process() {
  setsid();
  sigset_t awaited{};
  sigaddset(&awaited, SIGUSR1);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  kernel::close_all_except({STDOUT_FILENO});
  close(STDOUT_FILENO);
  while (sigwaitinfo(&awaited, nullptr) != SIGUSR1) continue;
  // A damaged thread may crash only when it is next scheduled.
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return kStatusOfSurvivor;
}

std::string prove(const std::string& program) {
  const Criu criu(program);
  criu.check();
  std::string release = criu.version();
  if (strverscmp(release.c_str(), kOldestCriu) < 0) {
    throw Error("{} is CRIU {}; install {} or later, or set /Checkpoint/Criu to its path", program,
                release, kOldestCriu);
  }
  try {
    const ScratchFolder images;
    in_child([&] {
      if (unshare(CLONE_NEWPID) != 0) throw_errno("cannot make a pid namespace");
      in_child([&] { dump_and_restore(criu, images.path()); });
    });
  } catch (const Error& error) {
    throw Error("{} cannot restore a trial process on Linux {}; a later release of it may. {}",
                program, kernel_release(), error.what());
  }
  return release;
}

void prove_once(const std::string& program, const std::string& run_directory) {
  struct stat file {};
  stat(program.c_str(), &file);
  const std::string proof = fmt::format("{} {} {}", kernel::boot_id(), file.st_ctime, program);
  const std::string note = run_directory + "/criu.proved";
  if (kernel::try_read_file(note) == proof) return;
  prove(program);
  const kernel::Descriptor written(
      open(note.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  kernel::write_all(written.get(), proof);
}

}  // namespace psched::criu
