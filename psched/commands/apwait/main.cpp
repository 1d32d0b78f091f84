// apwait: waits for detached jobs, and follows one's output.
#include <unistd.h>

#include <future>
#include <thread>

#include "config/spelling.h"
#include "psched/cli/program.h"
#include "psched/client/queue.h"
#include "psched/commands/apwait/job_output.h"
#include "psched/commands/common/job_tables.h"
#include "psched/protocol/task_names.h"

namespace psched::commands {
namespace {

protocol::JobEnded await(const protocol::TaskRef& tasks) {
  return client::await_job(protocol::RunDirectory::find(), tasks);
}

protocol::JobEnded follow(const FoundJob& found) {
  JobOutput output(found, "output");
  JobOutput errors(found, "error");
  const auto copy = [&](bool has_run) {
    output.copy(cli::print, has_run);
    errors.copy([](std::string_view text) { kernel::write_all(STDERR_FILENO, text); }, has_run);
  };
  std::packaged_task<protocol::JobEnded()> waiting([tasks = found.tasks] { return await(tasks); });
  std::future<protocol::JobEnded> end = waiting.get_future();
  // Detached, so that a failure to copy is reported now and not when the job has ended.
  std::thread(std::move(waiting)).detach();
  do {
    copy(false);
  } while (end.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready);
  protocol::JobEnded ended = end.get();
  copy(ended.state != protocol::TaskState::cancelled);
  return ended;
}

// All of them before any wait, so that a mistake shows at once.
std::vector<FoundJob> find_all(const std::vector<JobName>& names, const UserList& users) {
  const ListJobs list = daemons_jobs(Asking::starting);
  std::vector<FoundJob> all;
  for (const JobName& name : names) {
    std::vector<FoundJob> found = find_jobs(name, users, list);
    if (found.empty()) throw Error("{}", no_such_job(name, users));
    std::ranges::move(found, std::back_inserter(all));
  }
  return all;
}

int apwait(int argc, char** argv) {
  cli::Program program("apwait", "Wait for detached jobs, and exit with their largest status.");
  bool follows = false;
  UserList users;
  std::vector<JobName> names;
  program.flag("-f,--follow", follows, "Copy one job's or task's output and errors as they grow");
  program.option(
      "-u,--user", "USER", [&](const std::string& list) { users.add(list); },
      "Names are of this user's jobs, not of yours");
  program
      .positional(
          "JOB", [&](const std::string& text) { names.push_back(parse_job_name(text)); },
          "An id, as in 7; tasks, as in 7_3 or 7_[1-9]; or a name")
      .repeated();
  return program.run(argc, argv, [&] {
    if (names.empty()) throw UsageError("name a job by its id or its name");
    if (follows && names.size() > 1) throw UsageError("--follow takes one job");
    const std::vector<FoundJob> jobs = find_all(names, users);
    if (follows && jobs.size() > 1) {
      throw Error("{} jobs are named '{}'; follow one by its id, such as {}", jobs.size(),
                  excerpt(names.front().text), jobs.back().job.id);
    }
    int status = 0;
    for (const FoundJob& found : jobs) {
      const protocol::JobEnded end = follows ? follow(found) : await(found.tasks);
      status = std::max(status, end.status);
      const std::string name = protocol::format_task_ref(found.tasks);
      const std::string advice = protocol::advice_on_claim(found.job.memory, end.peak_memory);
      if (end.state != protocol::TaskState::completed) {
        program.warn(
            fmt::format("job {} {}", name, describe_end(end.state, end.status, end.ending)));
      } else if (!advice.empty()) {
        program.warn(fmt::format("job {}: {}", name, advice));
      }
    }
    return status;
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::apwait(argc, argv); }
