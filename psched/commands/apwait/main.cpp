// apwait: waits for detached jobs, and follows one's output.
#include <unistd.h>

#include <future>
#include <thread>

#include "config/spelling.h"
#include "psched/cli/program.h"
#include "psched/client/queue.h"
#include "psched/commands/apwait/collector.h"
#include "psched/commands/apwait/herald.h"
#include "psched/commands/apwait/job_output.h"
#include "psched/commands/apwait/job_watch.h"
#include "psched/commands/common/job_tables.h"
#include "psched/protocol/task_names.h"

namespace psched::commands {
namespace {

protocol::JobEnded await(const protocol::TaskRef& tasks) {
  return client::await_job(protocol::RunDirectory::find(), tasks);
}

// Calls `meanwhile` ten times a second.
protocol::JobEnded await(const protocol::TaskRef& tasks, const std::function<void()>& meanwhile) {
  std::packaged_task<protocol::JobEnded()> waiting([tasks] { return await(tasks); });
  std::future<protocol::JobEnded> end = waiting.get_future();
  // Detached, so that a failure meanwhile is reported now and not when the job has ended.
  std::thread(std::move(waiting)).detach();
  do {
    meanwhile();
  } while (end.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready);
  return end.get();
}

protocol::JobEnded follow(const FoundJob& found) {
  JobOutput output(found, "output");
  JobOutput errors(found, "error");
  const auto copy = [&](bool has_run) {
    output.copy(cli::print, has_run);
    errors.copy([](std::string_view text) { kernel::write_all(STDERR_FILENO, text); }, has_run);
  };
  protocol::JobEnded ended = await(found.tasks, [&] { copy(false); });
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

// Returns its status.
int wait_for(const cli::Program& program, const FoundJob& found, bool follows) {
  const bool is_whole_array = !found.job.options.array.empty() && found.tasks.indices.empty();
  JobWatch watch(found.job.id);
  const bool shows_bar = is_whole_array && watch.is_shown() && !follows;
  const protocol::JobEnded end = follows     ? follow(found)
                                 : shows_bar ? await(found.tasks, [&] { watch.look(); })
                                             : await(found.tasks);
  const std::string name = protocol::format_task_ref(found.tasks);
  const bool has_succeeded = end.state == protocol::TaskState::completed;
  const auto job = is_whole_array && (shows_bar || !has_succeeded) ? watch.look() : std::nullopt;
  watch.hide();
  if (job && has_ended(job->state)) {
    program.warn(last_line(*job));
  } else if (!has_succeeded) {
    program.warn(fmt::format("job {} {}", name, describe_end(end.state, end.status, end.ending)));
  }
  const std::string advice = protocol::advice_on_claim(found.job.memory, end.peak_memory);
  if (has_succeeded && !advice.empty()) program.warn(fmt::format("job {}: {}", name, advice));
  return end.status;
}

Occasion parse_occasion(const std::string& word) {
  if (const auto occasion = enum_named<Occasion>(word)) return *occasion;
  throw Error("'{}' is not begin, end or fail", excerpt(word));
}

int apwait(int argc, char** argv) {
  // A foreground aprun --each becomes this program, and keeps its name.
  cli::Program program(argc > 0 && std::string_view(argv[0]) == "aprun" ? "aprun" : "apwait",
                       "Wait for detached jobs, and exit with their largest status.");
  bool follows = false;
  UserList users;
  std::vector<JobName> names;
  program.flag("-f,--follow", follows, "Copy one job's or task's output and errors as they grow");
  program.option(
      "-u,--user", "USER", [&](const std::string& list) { users.add(list); },
      "Names are of this user's jobs, not of yours");
  std::string folder;
  std::optional<Occasion> occasion;
  std::string addresses;
  std::string command;
  program.option("--collect", "FOLDER", folder, "For aprun --each: print the output that is there");
  program.option(
      "--tell", "EVENT", [&](const std::string& word) { occasion = parse_occasion(word); },
      "For a job's herald: do not wait, but tell of it by the next two");
  program.option("--mail-user", "ADDRESS", addresses, "With --tell: send mail there");
  program.option("--notify", "COMMAND", command, "With --tell: run this");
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
    if (!folder.empty()) return collect(program, jobs.front().job.id, folder);
    if (occasion) {
      tell(jobs.front().job, *occasion, addresses, command);
      return 0;
    }
    if (!addresses.empty() || !command.empty())
      throw UsageError("give aprun --mail-user and --notify");
    int status = 0;
    for (const FoundJob& found : jobs) status = std::max(status, wait_for(program, found, follows));
    return status;
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::apwait(argc, argv); }
