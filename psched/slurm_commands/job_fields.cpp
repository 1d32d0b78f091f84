#include "psched/slurm_commands/job_fields.h"

#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/login.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

using Text = std::string;
using Job = const JobRow&;

Text node_or_reason(Job row) {
  const bool says_why = row.reason() != "None" || !row.has_started();
  return says_why ? fmt::format("({})", row.reason()) : row.node();
}

Text restarts(Job row) { return std::to_string(std::max(row.task.runs, 1U) - 1); }
Text submitted(Job row) { return format_moment(row.job->submitted); }
Text least_memory(Job row) { return row.detail("mem-per-cpu", format_memory(row.job->memory)); }
Text sharing(Job row) { return row.job->details.contains("exclusive") ? "NO" : "OK"; }
Text is_batch(Job row) {
  return row.job->details.contains("launcher") || row.job->attached ? "0" : "1";
}
Text billed_tres(Job row) { return fmt::format("{},billing={}", row.tres(), row.cpus()); }
Text null_text(Job /*row*/) { return "(null)"; }
Text not_applicable(Job /*row*/) { return "N/A"; }
Text any_number(Job /*row*/) { return "*"; }
Text zero(Job /*row*/) { return "0"; }
Text nothing(Job /*row*/) { return ""; }

// psched's order is no number that a job has, so all but the held are alike.
Text priority(Job row) { return row.job->options.held ? "0" : "1"; }

// clang-format off
constexpr auto kQueueFields = std::to_array<Field<JobRow>>({
  {{'i', "JobArrayID StepID", "JOBID"}, [](Job row) { return row.id(); }},
  {{'A', "JobID", "JOBID"}, [](Job row) { return row.raw_id(); }},
  {{'F', "ArrayJobID", "ARRAY_JOB_ID"}, [](Job row) { return fmt::to_string(row.job->id); }},
  {{'K', "ArrayTaskID", "ARRAY_TASK_ID"}, [](Job row) { return row.indices.empty() ? "N/A" : row.indices; }},
  {{'j', "Name StepName", "NAME"}, [](Job row) { return row.name(); }},
  {{'u', "UserName", "USER"}, [](Job row) { return row.job->user; }},
  {{'U', "UserID", "UID"}, [](Job row) { return std::to_string(row.job->uid); }},
  {{'g', "GroupName", "GROUP"}, [](Job row) { return group_number_and_name(row.job->uid).second; }},
  {{'G', "GroupID", "GROUP"}, [](Job row) { return group_number_and_name(row.job->uid).first; }},
  {{'t', "StateCompact", "ST"}, [](Job row) { return Text(state_code(row.state())); }},
  {{'T', "State", "STATE"}, [](Job row) { return Text(row.state()); }},
  {{'r', "Reason", "REASON"}, [](Job row) { return Text(row.reason()); }},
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
  {{'D', "NumNodes", "NODES"}, [](Job) { return Text("1"); }},
  {{'C', "NumCPUs", "CPUS"}, [](Job row) { return std::to_string(row.cpus()); }},
  {{'c', "MinCPUs", "MIN_CPUS"}, [](Job row) { return row.least_cpus(); }},
  {{'m', "MinMemory", "MIN_MEMORY"}, least_memory},
  {{'E', "Dependency", "DEPENDENCY"}, [](Job row) { return row.dependency(); }},
  {{'Z', "WorkDir", "WORK_DIR"}, [](Job row) { return row.detail("directory", "(null)"); }},
  {{'o', "Command", "COMMAND"}, [](Job row) { return row.detail("script", "(null)"); }},
  {{'k', "Comment", "COMMENT"}, [](Job row) { return row.detail("comment", "(null)"); }},
  {{'a', "Account", "ACCOUNT"}, [](Job row) { return row.account(); }},
  {{'w', "WCKey", "WCKEY"}, [](Job row) { return row.detail("wckey", "(null)"); }},
  {{'q', "QOS", "QOS"}, [](Job row) { return row.qos(); }},
  {{'y', "Nice", "NICE"}, [](Job row) { return row.detail("nice", "0"); }},
  {{'Q', "PriorityLong", "PRIORITY"}, priority},
  {{'p', "Priority", "PRIORITY"}, [](Job row) { return priority(row) + ".00000000000000"; }},
  {{'h', "OverSubscribe", "OVER_SUBSCRIBE"}, sharing},
  {{'f', "Feature", "FEATURES"}, null_text},
  {{'v', "Reservation", "RESERVATION"}, null_text},
  {{'W', "Licenses", "LICENSES"}, null_text},
  {{'Y', "SchedNodes", "SCHEDNODES"}, null_text},
  {{'n', "ReqNodes", "REQ_NODES"}, nothing},
  {{'x', "ExcNodes", "EXC_NODES"}, nothing},
  {{'d', "MinTmpDisk", "MIN_TMP_DISK"}, zero},
  {{'O', "Contiguous", "CONTIGUOUS"}, zero},
  {{'H', "Sockets", "SOCKETS_PER_NODE"}, any_number},
  {{'I', "Cores", "CORES_PER_SOCKET"}, any_number},
  {{'J', "Threads", "THREADS_PER_CORE"}, any_number},
  {{'z', "SCT", "S:C:T"}, [](Job) { return Text("*:*:*"); }},
  {{'X', "CoreSpec", "CORE_SPEC"}, not_applicable},
  {{'b', "tres-per-node Gres", "TRES_PER_NODE"}, [](Job row) { return row.detail("tres-per-node", "N/A"); }},
  {{0, "tres-per-job", "TRES_PER_JOB"}, [](Job row) { return row.detail("tres-per-job", "N/A"); }},
  {{0, "tres-per-task", "TRES_PER_TASK"}, [](Job row) { return row.detail("tres-per-task", "N/A"); }},
  {{0, "NumTasks", "TASKS"}, [](Job row) { return row.tasks(); }},
  {{0, "cpus-per-task", "CPUS_PER_TASK"}, [](Job row) { return row.cpus_per_task(); }},
  {{0, "tres-alloc tres", "TRES_ALLOC"}, billed_tres},
  {{0, "exit_code", "EXIT_CODE"}, [](Job row) { return std::to_string(row.code() << 8 | row.signal()); }},
  {{0, "StdOut", "STDOUT"}, [](Job row) { return row.file("output"); }},
  {{0, "StdErr", "STDERR"}, [](Job row) { return row.file("error"); }},
  {{0, "RestartCnt", "RESTART_COUNT"}, restarts},
  {{0, "BatchFlag", "BATCH_FLAG"}, is_batch},
  {{0, "EligibleTime", "ELIGIBLE_TIME"}, eligible},
  {{0, "Cluster", "CLUSTER"}, [](Job) { return Text(kDefaultPartition); }},
});
// clang-format on

}  // namespace

std::span<const Field<JobRow>> queue_fields() { return kQueueFields; }

std::string eligible(const JobRow& row) {
  if (row.reason() == "JobHeldUser" || row.reason() == "Dependency") return "Unknown";
  return format_moment(row.job->options.begin.value_or(row.job->submitted));
}

std::string moment_or(std::optional<WallTime> when, const char* otherwise) {
  return when ? format_moment(*when) : otherwise;
}

std::string limit_as(const JobRow& row, std::string (*format)(Duration), Duration used) {
  const std::optional<Duration> limit = row.job->time_limit;
  return limit ? format(*limit - used) : "UNLIMITED";
}

// The highest of its steps'.
std::string derived_exit_code(const JobRow& row) {
  std::pair<int, int> highest;
  for (const JobRow& step : row.steps()) {
    if (step.step.value().id != "batch") highest = std::max(highest, {step.code(), step.signal()});
  }
  return fmt::format("{}:{}", highest.first, highest.second);
}

Words job_record(const JobRow& row) {
  const protocol::JobStatus& job = *row.job;
  const auto [gid, group] = group_number_and_name(job.uid);
  const Text array =
      row.indices.empty() ? "" : fmt::format(" ArrayJobId={} ArrayTaskId={}", job.id, row.indices);
  Words lines{
      fmt::format("JobId={}{} JobName={}", row.raw_id(), array, job.options.name),
      fmt::format("UserId={}({}) GroupId={}({}) MCS_label=N/A", job.user, job.uid, group, gid),
      fmt::format("Priority={} Nice={} Account={} QOS={}", priority(row), row.detail("nice", "0"),
                  row.account(), row.qos()),
      fmt::format("JobState={} Reason={} Dependency={}", row.state(), row.reason(),
                  row.dependency()),
      fmt::format("Requeue={:d} Restarts={} BatchFlag={} Reboot=0 ExitCode={}",
                  job.options.rerun_interrupted, restarts(row), is_batch(row), row.exit_code()),
      fmt::format("RunTime={} TimeLimit={} TimeMin=N/A", full_span(row.elapsed()),
                  limit_as(row, full_span)),
      fmt::format("SubmitTime={} EligibleTime={}", submitted(row), eligible(row)),
      fmt::format("StartTime={} EndTime={} Deadline=N/A", moment_or(row.start(), "Unknown"),
                  moment_or(row.end(), "Unknown")),
      "Partition=" + row.partition(),
      "ReqNodeList=(null) ExcNodeList=(null)",
      "NodeList=" + row.node()};
  if (row.has_started()) lines.push_back("BatchHost=" + row.node());
  lines.insert(
      lines.end(),
      {fmt::format("NumNodes=1 NumCPUs={} NumTasks={} CPUs/Task={} ReqB:S:C:T=0:0:*:*", job.cpus,
                   row.tasks(), row.cpus_per_task()),
       "TRES=" + billed_tres(row),
       fmt::format("MinCPUsNode={} MinMemory{}={} MinTmpDiskNode=0", row.least_cpus(),
                   job.details.contains("mem-per-cpu") ? "CPU" : "Node", least_memory(row)),
       fmt::format("OverSubscribe={} Contiguous=0 Licenses=(null) Network=(null)", sharing(row)),
       "Command=" + row.detail("script", "(null)"),
       "WorkDir=" + row.detail("directory", "(null)")});
  if (job.details.contains("comment")) lines.push_back("Comment=" + row.detail("comment"));
  if (is_batch(row) == "1")
    lines.insert(lines.end(), {"StdErr=" + row.file("error"), "StdOut=" + row.file("output")});
  for (const auto& [key, name] : {std::pair{"tres-per-job", "TresPerJob="},
                                  {"tres-per-node", "TresPerNode="},
                                  {"tres-per-task", "TresPerTask="}}) {
    if (job.details.contains(key)) lines.push_back(name + row.detail(key));
  }
  return lines;
}

}  // namespace psched::slurm_commands
