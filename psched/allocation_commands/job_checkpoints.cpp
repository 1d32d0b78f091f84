// The verbs of psched_job for a batch system's checkpoint and restart actions.
#include <fcntl.h>

#include <thread>

#include "config/text.h"
#include "psched/allocation_commands/job_verbs.h"
#include "psched/cli/program.h"

namespace psched::allocation_commands {
namespace {

template <class Reply>
Reply ask_and_print_results(client::Connection daemon, const protocol::ToDaemon& request) {
  for (daemon.send(request);;) {
    const protocol::FromDaemon message = daemon.receive();
    if (const auto* reply = std::get_if<Reply>(&message)) return *reply;
    if (const auto* failure = std::get_if<protocol::Failure>(&message))
      throw client::Refusal(*failure);
    const auto* progress = std::get_if<protocol::Progress>(&message);
    if (progress != nullptr && progress->result) cli::print(printable(progress->text) + '\n');
  }
}

// The job lasts for as long as this waits, so it must outlast a restart of the daemon.
int await_status(const protocol::RunDirectory& directory, const protocol::TaskRef& tasks) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(500))) {
    try {
      return client::Connection::open(directory)
          .ask<protocol::JobEnded>(protocol::AwaitJob{tasks})
          .status;
    } catch (const client::DaemonDown&) {
      continue;
    }
  }
}

}  // namespace

void JobVerbs::checkpoint(const std::string& id, bool stop, const std::string& mark) const {
  if (!mark.empty() && !mark.starts_with('/')) throw UsageError("--mark needs an absolute path");
  if (!mark.empty()) kernel::Descriptor::open(mark, O_WRONLY | O_CREAT | O_NOFOLLOW);
  ask_and_print_results<protocol::Done>(
      client::Connection::open(directory_),
      protocol::Checkpoint{.job = id, .stop = stop, .mark = stop ? mark : ""});
}

int JobVerbs::restart(const std::string& id, bool await) const {
  const auto restarted = ask_and_print_results<protocol::Restarted>(
      client::Connection::open(directory_), protocol::Restart{.job = id});
  int worst = 0;
  for (const protocol::TaskRef& tasks :
       await ? restarted.detached : std::vector<protocol::TaskRef>{})
    worst = std::max(worst, await_status(directory_, tasks));
  return worst;
}

}  // namespace psched::allocation_commands
