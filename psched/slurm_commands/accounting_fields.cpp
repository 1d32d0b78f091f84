#include "psched/slurm_commands/accounting_fields.h"

#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/job_fields.h"
#include "psched/slurm_commands/login.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

using Row = const JobRow&;

// Each line leaves the other kind's fields empty.
std::string of_job(Row row, const std::string& text) { return row.step ? "" : text; }
std::string of_step(Row row, const std::string& text) { return row.step ? text : ""; }
std::string if_measured(Row row, const std::string& text) {
  return row.task.use.peak_memory > 0 ? of_step(row, text) : "";
}

std::string in_seconds(Duration span) { return std::to_string(span / std::chrono::seconds(1)); }
std::string count_cpus(Row row) { return std::to_string(row.cpus()); }
std::string just_one(Row /*row*/) { return "1"; }
std::string unmeasured(Row /*row*/) { return ""; }
std::string peak_memory(Row row) {
  return if_measured(row, format_memory(row.task.use.peak_memory, row.unit));
}
std::string node_of_peak(Row row) { return if_measured(row, row.node()); }
std::string tres_of_job(Row row) { return fmt::format("billing={},{}", row.cpus(), row.tres()); }

std::string allocated_tres(Row row) {
  if (row.step) return row.tres();
  return row.has_started() ? tres_of_job(row) : "";
}

// The accounts have a cancellation at once.
std::string accounted_state(Row row) {
  if (row.task.cancelling) return row.step ? "RUNNING" : "CANCELLED";
  return std::string(row.state());
}

// The signal that ended a job's script is on that step's line.
std::string accounted_exit_code(Row row) {
  using enum protocol::TaskState;
  const bool was_ended = row.task.state == cancelled || row.task.state == timed_out;
  return was_ended && !row.step ? "0:0" : row.exit_code();
}

std::string entered(Row row, const std::string& as_job) {
  return row.step ? moment_or(row.start(), "Unknown") : as_job;
}

Duration user_time(Row row) {
  return row.task.use.cpu_time - std::min(row.task.use.cpu_time, row.task.use.system_time);
}

std::string cpu_time_per_task(Row row) {
  return row.step ? full_span(row.task.use.cpu_time / std::max(row.step->tasks, 1U)) : "";
}

// clang-format off
constexpr auto kAccountingFields = std::to_array<Field<JobRow>>({
  {{0, "JobID", "", -12}, [](Row row) { return row.id(); }},
  {{0, "JobIDRaw", "", -12}, [](Row row) { return row.raw_id(); }},
  {{0, "JobName", "", 10}, [](Row row) { return row.name(); }},
  {{0, "User", "", 9}, [](Row row) { return of_job(row, row.job->user); }},
  {{0, "UID", "", 6}, [](Row row) { return of_job(row, std::to_string(row.job->uid)); }},
  {{0, "Group", "", 9}, [](Row row) { return of_job(row, group_number_and_name(row.job->uid).second); }},
  {{0, "GID", "", 6}, [](Row row) { return of_job(row, group_number_and_name(row.job->uid).first); }},
  {{0, "Partition", "", 10}, [](Row row) { return of_job(row, row.partition()); }},
  {{0, "Account", "", 10}, [](Row row) { return row.account(); }},
  {{0, "QOS", "", 10}, [](Row row) { return of_job(row, row.qos()); }},
  {{0, "Cluster", "", 10}, [](Row) { return std::string(kDefaultPartition); }},
  {{0, "State", "", 10}, accounted_state},
  {{0, "Reason", "", 22}, [](Row row) { return of_job(row, std::string(row.has_started() ? "None" : row.reason())); }},
  {{0, "ExitCode", "", 8}, accounted_exit_code},
  {{0, "DerivedExitCode", "", 15}, [](Row row) { return row.step ? "" : derived_exit_code(row); }},
  {{0, "Submit", "", 19}, [](Row row) { return entered(row, format_moment(row.job->submitted)); }},
  {{0, "Eligible", "", 19}, [](Row row) { return entered(row, eligible(row)); }},
  {{0, "Start", "", 19}, [](Row row) { return moment_or(row.reason() == "BeginTime" ? std::nullopt : row.start(), "Unknown"); }},
  {{0, "End", "", 19}, [](Row row) { return moment_or(has_ended(row.task.state) ? row.end() : std::nullopt, "Unknown"); }},
  {{0, "Elapsed", "", 10}, [](Row row) { return full_span(row.elapsed()); }},
  {{0, "ElapsedRaw", "", 10}, [](Row row) { return in_seconds(row.elapsed()); }},
  {{0, "Reserved", "", 10}, [](Row row) { return of_job(row, full_span(row.task.started.value_or(row.task.ended.value_or(row.now)) - row.job->submitted)); }},
  {{0, "Suspended", "", 10}, [](Row) { return full_span({}); }},
  {{0, "CPUTime", "", 10}, [](Row row) { return full_span(std::chrono::floor<std::chrono::seconds>(row.elapsed()) * row.cpus()); }},
  {{0, "CPUTimeRAW", "", 10}, [](Row row) { return in_seconds(std::chrono::floor<std::chrono::seconds>(row.elapsed()) * row.cpus()); }},
  {{0, "TotalCPU", "", 10}, [](Row row) { return fine_span(row.task.use.cpu_time); }},
  {{0, "UserCPU", "", 10}, [](Row row) { return fine_span(user_time(row)); }},
  {{0, "SystemCPU", "", 10}, [](Row row) { return fine_span(row.task.use.cpu_time - user_time(row)); }},
  {{0, "AveCPU", "", 10}, cpu_time_per_task},
  {{0, "MaxRSS", "", 10}, peak_memory},
  {{0, "MaxRSSNode", "", 10}, node_of_peak},
  {{0, "AveRSS", "", 10}, [](Row row) { return row.step && row.step->tasks == 1 ? peak_memory(row) : ""; }},
  {{0, "Timelimit", "", 10}, [](Row row) { return of_job(row, limit_as(row, full_span)); }},
  {{0, "TimelimitRaw", "", 10}, [](Row row) { return of_job(row, limit_as(row, [](Duration span) { return in_seconds(span / 60); })); }},
  {{0, "AllocCPUS NCPUS", "", 10}, count_cpus},
  {{0, "ReqCPUS", "", 8}, count_cpus},
  {{0, "NTasks", "", 8}, [](Row row) { return row.step ? std::to_string(row.step->tasks) : ""; }},
  {{0, "NNodes ReqNodes", "", 8}, just_one},
  {{0, "AllocNodes", "", 10}, just_one},
  {{0, "NodeList", "", 15}, [](Row row) { return row.has_started() ? row.node() : "None assigned"; }},
  {{0, "ReqMem", "", 10}, [](Row row) { return of_job(row, format_memory(row.job->memory, row.unit)); }},
  {{0, "ReqTRES", "", 10}, [](Row row) { return of_job(row, tres_of_job(row)); }},
  {{0, "AllocTRES", "", 10}, allocated_tres},
  {{0, "WorkDir", "", 20}, [](Row row) { return of_job(row, row.detail("directory")); }},
  {{0, "Comment", "", 14}, [](Row row) { return of_job(row, row.detail("comment")); }},
  {{0, "WCKey", "", 10}, [](Row row) { return of_job(row, row.detail("wckey")); }},

  {{0, "QOSRAW", "", 6}, unmeasured},
  {{0, "AssocID", "", 7}, unmeasured},
  {{0, "MaxPages ReservationId", "", 8}, unmeasured},
  {{0, "Layout", "", 9}, unmeasured},
  {{0, "DBIndex", "", -10}, unmeasured},
  {{0, "AveCPUFreq AvePages AveVMSize MaxRSSTask MaxVMSize MinCPU MinCPUNode MinCPUTask "
       "Priority ReqCPUFreq ResvCPU ResvCPURAW WCKeyID", "", 10}, unmeasured},
  {{0, "MaxDiskRead MaxDiskWrite MaxPagesNode McsLabel", "", 12}, unmeasured},
  {{0, "ReqCPUFreqGov ReqCPUFreqMax ReqCPUFreqMin", "", 13}, unmeasured},
  {{0, "AveDiskRead AveDiskWrite ConsumedEnergy MaxPagesTask MaxVMSizeNode MaxVMSizeTask "
       "TRESUsageInAve TRESUsageInMax TRESUsageInMin TRESUsageInTot", "", 14}, unmeasured},
  {{0, "AdminComment MaxDiskReadNode MaxDiskReadTask SystemComment TRESUsageOutAve TRESUsageOutMax "
       "TRESUsageOutMin TRESUsageOutTot", "", 15}, unmeasured},
  {{0, "BlockID MaxDiskWriteNode MaxDiskWriteTask", "", 16}, unmeasured},
  {{0, "ConsumedEnergyRaw", "", 17}, unmeasured},
  {{0, "TRESUsageInMaxNode TRESUsageInMaxTask TRESUsageInMinNode TRESUsageInMinTask", "", 18}, unmeasured},
  {{0, "Constraints Container Flags TRESUsageOutMaxNode TRESUsageOutMaxTask TRESUsageOutMinNode "
       "TRESUsageOutMinTask", "", 19}, unmeasured},
  {{0, "Reservation SubmitLine", "", 20}, unmeasured},
});
// clang-format on

}  // namespace

std::span<const Field<JobRow>> accounting_fields() { return kAccountingFields; }

Table<JobRow> accounting_table(Arguments& arguments, const std::string& usual) {
  Arguments chosen = arguments;
  if (arguments.list("--format").empty()) chosen.given.push_back({"--format", usual});
  Table<JobRow> table(accounting_columns(chosen.list("--format")), kAccountingFields, arguments);
  table.use_accounting_style(arguments);
  return table;
}

}  // namespace psched::slurm_commands
