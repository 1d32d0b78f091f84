#include "psched/slurm_commands/job_fields.h"

#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

using Text = std::string;
using Job = const JobRow&;

Text moment_or(std::optional<WallTime> when, const char* otherwise) {
  return when ? format_moment(*when) : otherwise;
}

Text whole_seconds(Duration span) { return std::to_string(span / std::chrono::seconds(1)); }

Text limit_as(Job row, Text (*format)(Duration), Duration used = {}) {
  const std::optional<Duration> limit = row.job->time_limit;
  return limit ? format(*limit - used) : "UNLIMITED";
}

Text node_or_reason(Job row) {
  const bool says_why = row.reason() != "None" || !row.has_started();
  return says_why ? fmt::format("({})", row.reason()) : row.node();
}

Text eligible(Job row) {
  if (row.reason() == "JobHeldUser" || row.reason() == "Dependency") return "Unknown";
  return format_moment(row.job->options.begin.value_or(row.job->submitted));
}

Text restarts(Job row) { return std::to_string(std::max(row.task.runs, 1U) - 1); }
Text cpus_of(Job row) { return std::to_string(row.job->cpus); }
Text user_of(Job row) { return row.job->user; }
Text state_of(Job row) { return Text(row.state()); }
Text reason_of(Job row) { return Text(row.reason()); }
Text submitted(Job row) { return format_moment(row.job->submitted); }
Text one_node(Job /*row*/) { return "1"; }
Text null_text(Job /*row*/) { return "(null)"; }
Text no_text(Job /*row*/) { return ""; }
Text cluster_name(Job /*row*/) { return Text(kDefaultPartition); }
Text step_suffix(Job row) { return row.is_batch_step ? ".batch" : ""; }

// sacct leaves a job's own fields empty on its step's line.
Text of_job(Job row, const Text& text) { return row.is_batch_step ? "" : text; }

// clang-format off
constexpr auto kQueueFields = std::to_array<Field<JobRow>>({
  {{'i', "JobArrayID", "JOBID"}, [](Job row) { return row.id(); }},
  {{'A', "JobID", "JOBID"}, [](Job row) { return row.raw_id(); }},
  {{'F', "ArrayJobID", "ARRAY_JOB_ID"}, [](Job row) { return fmt::to_string(row.job->id); }},
  {{'K', "ArrayTaskID", "ARRAY_TASK_ID"}, [](Job row) { return row.indices.empty() ? "N/A" : row.indices; }},
  {{'j', "Name", "NAME"}, [](Job row) { return row.job->options.name; }},
  {{'u', "UserName", "USER"}, user_of},
  {{'U', "UserID", "UID"}, [](Job row) { return std::to_string(row.job->uid); }},
  {{'t', "StateCompact", "ST"}, [](Job row) { return Text(state_code(row.state())); }},
  {{'T', "State", "STATE"}, state_of},
  {{'r', "Reason", "REASON"}, reason_of},
  {{'R', "ReasonList", "NODELIST(REASON)"}, node_or_reason},
  {{'N', "NodeList", "NODELIST"}, [](Job row) { return row.node(); }},
  {{'B', "BatchHost", "EXEC_HOST"}, [](Job row) { return row.has_started() ? row.node() : "n/a"; }},
  {{'P', "Partition", "PARTITION"}, [](Job row) { return row.partition(); }},
  {{'M', "TimeUsed", "TIME"}, [](Job row) { return brief_span(row.elapsed()); }},
  {{'l', "TimeLimit", "TIME_LIMIT"}, [](Job row) { return limit_as(row, brief_span); }},
  {{'L', "TimeLeft", "TIME_LEFT"}, [](Job row) { return limit_as(row, brief_span, row.elapsed()); }},
  {{'V', "SubmitTime", "SUBMIT_TIME"}, submitted},
  {{'S', "StartTime", "START_TIME"}, [](Job row) { return moment_or(row.start(), "N/A"); }},
  {{'e', "EndTime", "END_TIME"}, [](Job row) { return moment_or(row.end(), row.start() ? "NONE" : "N/A"); }},
  {{'D', "NumNodes", "NODES"}, one_node},
  {{'C', "NumCPUs", "CPUS"}, cpus_of},
  {{'c', "MinCPUs", "MIN_CPUS"}, [](Job row) { return std::to_string(row.cpus_per_task()); }},
  {{'m', "MinMemory", "MIN_MEMORY"}, [](Job row) { return format_memory(row.job->memory); }},
  {{'E', "Dependency", "DEPENDENCY"}, [](Job row) { return row.dependency(); }},
  {{'Z', "WorkDir", "WORK_DIR"}, [](Job row) { return row.detail("directory", "(null)"); }},
  {{'o', "Command", "COMMAND"}, [](Job row) { return row.detail("script", "(null)"); }},
  {{'k', "Comment", "COMMENT"}, [](Job row) { return row.detail("comment", "(null)"); }},
  {{'a', "Account", "ACCOUNT"}, [](Job row) { return row.detail("account", "(null)"); }},
  {{'w', "WCKey", "WCKEY"}, [](Job row) { return row.detail("wckey", "(null)"); }},
  {{'q', "QOS", "QOS"}, null_text},
  {{'f', "Feature", "FEATURES"}, null_text},
  {{'v', "Reservation", "RESERVATION"}, null_text},
  {{'Y', "SchedNodes", "SCHEDNODES"}, null_text},
  {{'n', "ReqNodes", "REQ_NODES"}, no_text},
  {{'x', "", "EXC_NODES"}, no_text},
  {{'b', "tres-per-node Gres", "TRES_PER_NODE"}, [](Job) { return Text("N/A"); }},
  {{0, "NumTasks", "TASKS"}, [](Job row) { return row.tasks(); }},
  {{0, "cpus-per-task", "CPUS_PER_TASK"}, [](Job row) { return std::to_string(row.cpus_per_task()); }},
  {{0, "tres-alloc tres", "TRES_ALLOC"}, [](Job row) { return row.tres(); }},
  {{0, "exit_code", "EXIT_CODE"}, [](Job row) { return std::to_string(row.code() << 8 | row.signal()); }},
  {{0, "StdOut", "STDOUT"}, [](Job row) { return row.file("output"); }},
  {{0, "StdErr", "STDERR"}, [](Job row) { return row.file("error"); }},
  {{0, "RestartCnt", "RESTART_COUNT"}, restarts},
  {{0, "EligibleTime", "ELIGIBLE_TIME"}, eligible},
  {{0, "Cluster", "CLUSTER"}, cluster_name},
});

constexpr auto kAccountingFields = std::to_array<Field<JobRow>>({
  {{0, "JobID", "JobID", -12}, [](Job row) { return row.id() + step_suffix(row); }},
  {{0, "JobIDRaw", "JobIDRaw", -12}, [](Job row) { return row.raw_id() + step_suffix(row); }},
  {{0, "JobName", "JobName", 10}, [](Job row) { return row.is_batch_step ? "batch" : row.job->options.name; }},
  {{0, "User", "User", 9}, [](Job row) { return of_job(row, row.job->user); }},
  {{0, "UID", "UID", 6}, [](Job row) { return of_job(row, std::to_string(row.job->uid)); }},
  {{0, "Partition", "Partition", 10}, [](Job row) { return of_job(row, row.partition()); }},
  {{0, "Account", "Account", 10}, [](Job row) { return row.detail("account"); }},
  {{0, "Cluster", "Cluster", 10}, cluster_name},
  {{0, "State", "State", 10}, state_of},
  {{0, "Reason", "Reason", 22}, [](Job row) { return of_job(row, reason_of(row)); }},
  {{0, "ExitCode Exit", "ExitCode", 8}, [](Job row) { return row.exit_code(); }},
  {{0, "Submit", "Submit", 19}, submitted},
  {{0, "Eligible", "Eligible", 19}, eligible},
  {{0, "Start", "Start", 19}, [](Job row) { return moment_or(row.reason() == "BeginTime" ? std::nullopt : row.start(), "Unknown"); }},
  {{0, "End", "End", 19}, [](Job row) { return moment_or(has_ended(row.task.state) ? row.end() : std::nullopt, "Unknown"); }},
  {{0, "Elapsed", "Elapsed", 10}, [](Job row) { return full_span(row.elapsed()); }},
  {{0, "ElapsedRaw", "ElapsedRaw", 10}, [](Job row) { return whole_seconds(row.elapsed()); }},
  {{0, "CPUTime", "CPUTime", 10}, [](Job row) { return full_span(row.elapsed() * row.job->cpus); }},
  {{0, "CPUTimeRAW", "CPUTimeRAW", 10}, [](Job row) { return whole_seconds(row.elapsed() * row.job->cpus); }},
  {{0, "Timelimit Time", "Timelimit", 10}, [](Job row) { return of_job(row, limit_as(row, full_span)); }},
  {{0, "TimelimitRaw", "TimelimitRaw", 10}, [](Job row) { return of_job(row, limit_as(row, [](Duration span) { return whole_seconds(span / 60); })); }},
  {{0, "AllocCPUS", "AllocCPUS", 10}, cpus_of},
  {{0, "NCPUS", "NCPUS", 10}, cpus_of},
  {{0, "ReqCPUS", "ReqCPUS", 8}, cpus_of},
  {{0, "NTasks", "NTasks", 8}, [](Job row) { return Text(row.is_batch_step ? "1" : ""); }},
  {{0, "NNodes", "NNodes", 8}, one_node},
  {{0, "AllocNodes", "AllocNodes", 10}, one_node},
  {{0, "ReqNodes", "ReqNodes", 8}, one_node},
  {{0, "NodeList", "NodeList", 15}, [](Job row) { return row.has_started() ? row.node() : "None assigned"; }},
  {{0, "ReqMem", "ReqMem", 10}, [](Job row) { return of_job(row, format_memory(row.job->memory)); }},
  {{0, "ReqTRES", "ReqTRES", 10}, [](Job row) { return of_job(row, row.tres()); }},
  {{0, "AllocTRES", "AllocTRES", 10}, [](Job row) { return row.has_started() ? row.tres() : ""; }},
  {{0, "WorkDir", "WorkDir", 20}, [](Job row) { return of_job(row, row.detail("directory")); }},
  {{0, "Comment", "Comment", 14}, [](Job row) { return of_job(row, row.detail("comment")); }},
  {{0, "WCKey", "WCKey", 10}, [](Job row) { return of_job(row, row.detail("wckey")); }},
  {{0, "QOS", "QOS", 10}, no_text},
});
// clang-format on

}  // namespace

std::span<const Field<JobRow>> queue_fields() { return kQueueFields; }
std::span<const Field<JobRow>> accounting_fields() { return kAccountingFields; }

Words job_record(const JobRow& row) {
  const protocol::JobStatus& job = *row.job;
  const Text array =
      row.indices.empty() ? "" : fmt::format(" ArrayJobId={} ArrayTaskId={}", job.id, row.indices);
  Words lines{fmt::format("JobId={}{} JobName={}", row.raw_id(), array, job.options.name),
              fmt::format("UserId={}({})", job.user, job.uid),
              fmt::format("Account={} QOS=(null)", row.detail("account", "(null)")),
              fmt::format("JobState={} Reason={} Dependency={}", row.state(), row.reason(),
                          row.dependency()),
              fmt::format("Requeue={:d} Restarts={} BatchFlag=1 Reboot=0 ExitCode={}",
                          job.options.rerun_interrupted, restarts(row), row.exit_code()),
              fmt::format("RunTime={} TimeLimit={} TimeMin=N/A", full_span(row.elapsed()),
                          limit_as(row, full_span)),
              fmt::format("SubmitTime={} EligibleTime={}", submitted(row), eligible(row)),
              fmt::format("StartTime={} EndTime={} Deadline=N/A", moment_or(row.start(), "Unknown"),
                          moment_or(row.end(), "Unknown")),
              "Partition=" + row.partition(),
              "NodeList=" + row.node()};
  if (row.has_started()) lines.push_back("BatchHost=" + row.node());
  lines.insert(lines.end(), {fmt::format("NumNodes=1 NumCPUs={} NumTasks={} CPUs/Task={}", job.cpus,
                                         row.tasks(), row.cpus_per_task()),
                             "TRES=" + row.tres(),
                             fmt::format("MinCPUsNode={} MinMemoryNode={}", row.cpus_per_task(),
                                         format_memory(job.memory)),
                             "Command=" + row.detail("script", "(null)"),
                             "WorkDir=" + row.detail("directory", "(null)")});
  if (job.details.contains("comment")) lines.push_back("Comment=" + row.detail("comment"));
  lines.insert(lines.end(), {"StdErr=" + row.file("error"), "StdOut=" + row.file("output")});
  return lines;
}

}  // namespace psched::slurm_commands
