#include "psched/commands/common/job_tables.h"

#include <algorithm>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

using protocol::TaskState;

std::string ending_note(TaskState state, int status, const std::string& ending) {
  if (!ending.empty()) return printable(ending);
  return has_ended(state) && status != 0 ? fmt::format("exit status {}", status) : "";
}

std::string job_note(const protocol::JobStatus& job) {
  if (job.state == TaskState::completed)
    return protocol::advice_on_claim(job.memory, job.peak_memory);
  return has_ended(job.state) ? ending_note(job.state, job.status, job.ending)
                              : printable(job.reason);
}

std::string with_notes(const AnnotatedTable& rows) {
  Lines lines = rows.table.lines();
  for (std::size_t at = 0; at < rows.notes.size(); ++at) {
    if (!rows.notes[at].empty()) lines[at + 1] += ": " + rows.notes[at];
  }
  return text_of(lines);
}

AnnotatedTable task_table(const Jobs& jobs) {
  AnnotatedTable rows{Table({{"Task", Align::right, 6},
                             {"Apid", Align::right},
                             {"Runs", Align::right},
                             {"Started"},
                             {"Elapsed", Align::right},
                             {.heading = "Peak", .align = Align::right, .optional = true},
                             {"State"}})};
  for (const protocol::JobStatus& job : jobs) {
    for (const protocol::TaskStatus& task : job.tasks) {
      const std::string index = job.options.array.empty() ? "" : fmt::format("_{}", task.index);
      rows.table.add(
          {fmt::format("{}{}", job.id, index), task.apid ? std::to_string(number(*task.apid)) : "-",
           std::to_string(task.runs), task.started ? local_time(*task.started, "%FT%T") : "-",
           task.started && task.ended ? short_duration(*task.ended - *task.started) : "-",
           task.use.peak_memory == 0 ? "" : describe_size(task.use.peak_memory),
           std::string(task.held && task.state == TaskState::waiting ? "held"
                                                                     : name_of(task.state))});
      rows.notes.push_back(ending_note(task.state, task.status, task.ending));
    }
  }
  return rows;
}

}  // namespace

unsigned count_tasks(const protocol::JobStatus& job) {
  unsigned all = 0;
  for (const auto& [state, count] : job.counts) all += count;
  return all;
}

unsigned count_ended(const protocol::JobStatus& job) {
  unsigned ended = 0;
  for (const auto& [state, count] : job.counts) ended += has_ended(state) ? count : 0;
  return ended;
}

std::string_view in_words(TaskState state) {
  return state == TaskState::timed_out ? "timed out" : name_of(state);
}

std::string progress_of(const protocol::JobStatus& job) {
  if (job.options.array.empty()) return "";
  std::string unwell;
  std::string running;
  for (const auto& [state, count] : job.counts) {
    if (state == TaskState::waiting || state == TaskState::completed) continue;
    (has_ended(state) ? unwell : running) += fmt::format(", {} {}", count, in_words(state));
  }
  return fmt::format("{}/{} done{}{}", count_ended(job), count_tasks(job), unwell, running);
}

AnnotatedTable job_table(const Jobs& jobs, const std::function<std::string(Apid job)>& letters) {
  AnnotatedTable rows{Table({{.heading = "Map", .optional = true},
                             {"Job", Align::right, 6},
                             {"Name"},
                             {"User"},
                             {.heading = "Tasks", .optional = true},
                             {"State"}})};
  for (const protocol::JobStatus& job : jobs) {
    const bool held = job.state == TaskState::waiting && job.options.held;
    rows.table.add({letters ? letters(job.id) : "", std::to_string(number(job.id)),
                    printable(job.options.name), printable(job.user), progress_of(job),
                    std::string(held ? "held" : name_of(job.state))});
    rows.notes.push_back(job_note(job));
  }
  return rows;
}

std::string why_unlisted(const JobListing& listing) {
  return "not listed: " + printable(listing.trouble);
}

std::string jobs_text(const JobListing& listing) {
  if (!listing.trouble.empty()) return fmt::format("{}\n  {}\n", kJobsTitle, why_unlisted(listing));
  if (listing.jobs.empty()) return "No detached jobs are present\n";
  const AnnotatedTable tasks = task_table(listing.jobs);
  return fmt::format("{}\n{}{}", kJobsTitle, with_notes(job_table(listing.jobs)),
                     tasks.table.empty() ? "" : "\n" + with_notes(tasks));
}

std::string describe_end(TaskState state, int status, const std::string& ending) {
  const bool is_passive = state == TaskState::cancelled || state == TaskState::interrupted;
  return fmt::format(
      "{}{}{}", is_passive ? "was " : "", in_words(state),
      ending.empty() ? fmt::format(" with status {}", status) : ": " + printable(ending));
}

bool is_in_array(const gang::AppStatus& app, const Jobs& jobs) {
  return app.task && app.task->index &&
         std::ranges::binary_search(jobs, app.task->job, {}, &protocol::JobStatus::id);
}

}  // namespace psched::commands
