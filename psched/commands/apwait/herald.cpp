#include "psched/commands/apwait/herald.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/client/mail.h"
#include "psched/commands/apwait/job_watch.h"

namespace psched::commands {
namespace {

bool succeeds(std::vector<std::string> words, const std::string& input) {
  const kernel::Descriptor file(memfd_create("message", MFD_CLOEXEC));
  if (!file || !kernel::write_all(file.get(), input)) throw_errno("cannot keep the message");
  lseek(file.get(), 0, SEEK_SET);
  dup2(file.get(), STDIN_FILENO);
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t pid = 0;
  int status = 0;
  return posix_spawn(&pid, argv.front(), nullptr, nullptr, argv.data(), environ) == 0 &&
         waitpid(pid, &status, 0) == pid && status == 0;
}

}  // namespace

void tell(const protocol::JobStatus& job, Occasion occasion, const std::string& addresses,
          const std::string& command) {
  const bool begins = occasion == Occasion::begin;
  const bool has_succeeded = job.state == protocol::TaskState::completed;
  if (begins ? !job.started : occasion == Occasion::fail && has_succeeded) return;
  const Occasion event = begins ? occasion : has_succeeded ? Occasion::end : Occasion::fail;
  const std::string text =
      printable(begins ? fmt::format("job {} has begun", job.id) : last_line(job)) + '\n';
  std::string failed;
  if (!addresses.empty()) {
    const std::vector<std::string> mailer = client::mail_command(addresses);
    const std::string message = fmt::format(
        "To: {}\nSubject: psched job {} ({}) on {} has {}\nAuto-Submitted: auto-generated\n"
        "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\n\n{}",
        printable(addresses), job.id, printable(job.options.name), kernel::host_name(),
        begins          ? "begun"
        : has_succeeded ? "ended"
                        : "failed",
        text);
    if (!succeeds(mailer, message)) failed = mailer.front();
  }
  if (!command.empty()) {
    setenv("PSCHED_JOB_ID", fmt::to_string(job.id).c_str(), 1);
    setenv("PSCHED_JOB_NAME", job.options.name.c_str(), 1);
    setenv("PSCHED_JOB_EVENT", std::string(name_of(event)).c_str(), 1);
    setenv("PSCHED_JOB_STATUS", begins ? "" : std::to_string(job.status).c_str(), 1);
    if (!succeeds({"/bin/sh", "-c", command}, text)) failed = "the command of --notify";
  }
  if (!failed.empty()) throw Error("{} has failed", failed);
}

}  // namespace psched::commands
