#include "psched/slurm_commands/job_rows.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/protocol/job_spec.h"
#include "psched/protocol/task_names.h"
#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

using protocol::TaskState;

struct StateName {
  std::string_view name;
  std::string_view code;
};

// The first seven are in TaskState's order. Filters may name any.
// clang-format off
constexpr auto kStateNames = std::to_array<StateName>({
  {"PENDING", "PD"}, {"RUNNING", "R"}, {"COMPLETED", "CD"}, {"FAILED", "F"}, {"TIMEOUT", "TO"},
  {"NODE_FAIL", "NF"}, {"CANCELLED", "CA"},
  {"BOOT_FAIL", "BF"}, {"COMPLETING", "CG"}, {"CONFIGURING", "CF"}, {"DEADLINE", "DL"},
  {"OUT_OF_MEMORY", "OOM"}, {"PREEMPTED", "PR"}, {"REQUEUED", "RQ"}, {"REQUEUE_FED", "RF"},
  {"REQUEUE_HOLD", "RH"}, {"RESIZING", "RS"}, {"RESV_DEL_HOLD", "RD"}, {"REVOKED", "RV"},
  {"SIGNALING", "SI"}, {"SPECIAL_EXIT", "SE"}, {"STAGE_OUT", "SO"}, {"STOPPED", "ST"},
  {"SUSPENDED", "S"},
});
// clang-format on
static_assert(names_of(TaskState{}).size() == 7 && names_of(TaskState{})[6] == "cancelled");

void add_states(std::string_view text, std::vector<std::string_view>& states) {
  const std::size_t before = states.size();
  for (const auto& [name, code] : kStateNames) {
    if (same_letters(text, name) || same_letters(text, code) || same_letters(text, "all"))
      states.push_back(name);
  }
  if (states.size() == before)
    throw UsageError("'{}' is not a job's state, such as PENDING, R or all", excerpt(text));
}

bool admits(const Selection& selection, const JobRow& row) {
  const auto has = [](const auto& list, std::string_view value) {
    return list.empty() || std::ranges::count(list, value) > 0;
  };
  return (has(selection.users, row.job->user) ||
          has(selection.users, std::to_string(row.job->uid))) &&
         has(selection.names, row.job->options.name) &&
         (has(selection.partitions, row.partition()) ||
          has(selection.partitions, row.detail("partition", row.partition()))) &&
         has(selection.accounts, row.account()) && has(selection.states, row.state());
}

// The tasks of one job that a selection's ids name.
class NamedTasks {
 public:
  NamedTasks(const Selection& selection, const protocol::JobStatus& job)
      : whole_(selection.ids.empty()) {
    for (const protocol::TaskRef& ref : selection.ids) {
      if (ref.job != job.id) {
        numbers_.push_back(ref.job);
      } else if (ref.indices.empty()) {
        whole_ = true;
      } else {
        std::ranges::copy(protocol::parse_array(ref.indices).indices, std::back_inserter(indices_));
      }
    }
    std::ranges::sort(indices_);
  }

  bool whole() const { return whole_; }
  bool has(const protocol::TaskStatus& task) const {
    return whole_ || std::ranges::binary_search(indices_, task.index) ||
           std::ranges::count(numbers_, task.id) > 0;
  }

 private:
  bool whole_;
  std::vector<protocol::TaskIndex> indices_;
  std::vector<Apid> numbers_;
};

std::vector<JobRow> rows_of(const protocol::JobStatus& job, const Selection& selection) {
  const NamedTasks named(selection, job);
  const std::string& array = job.options.array;
  std::vector<JobRow> rows;
  if (array.empty()) {
    const protocol::TaskStatus summary{.id = job.id,
                                       .state = job.state,
                                       .started = job.started,
                                       .ended = job.ended,
                                       .status = job.status,
                                       .ending = job.ending};
    if (named.whole()) rows.push_back({&job, job.tasks.empty() ? summary : job.tasks.front()});
    return rows;
  }
  const bool is_folded = named.whole() && !selection.each_task;
  if (is_folded && !job.waiting_indices.empty()) {
    const std::size_t throttle = std::min(array.find('%'), array.size());
    rows.push_back({&job, {.id = job.id}, job.waiting_indices + array.substr(throttle)});
  }
  for (const protocol::TaskStatus& task : job.tasks) {
    if (named.has(task) && !(is_folded && task.state == TaskState::waiting))
      rows.push_back({&job, task, std::to_string(task.index)});
  }
  return rows;
}

// What the job's own PEs are in sacct: its script, srun's step 0, or for salloc nothing.
std::optional<JobRow> own_step(const JobRow& job_row) {
  const std::string launcher =
      job_row.detail("launcher", job_row.job->attached ? "salloc" : "sbatch");
  if (launcher == "salloc") return std::nullopt;
  const protocol::JobStatus& job = *job_row.job;
  JobRow row = job_row;
  row.step = launcher == "srun" ? StepOfRow{"0", job.options.name, job.pes, job.cpus}
                                : StepOfRow{"batch", "batch", 1, job.cpus};
  protocol::Use& use = row.task.use;
  for (const protocol::StepStatus& step : std::exchange(row.task.steps, {})) {
    use.cpu_time -= std::min(use.cpu_time, step.use.cpu_time);
    use.system_time -= std::min(use.system_time, step.use.system_time);
  }
  if (row.task.state == TaskState::timed_out || (row.signal() != 0 && !row.task.out_of_memory))
    row.task.state = TaskState::cancelled;
  return row;
}

protocol::TaskStatus status_of(const protocol::StepStatus& step, const protocol::TaskStatus& task) {
  constexpr int kKilled = 128 + SIGKILL;
  // Its srun died with the job, before it could report.
  const bool is_lost = !step.ended && has_ended(task.state);
  const int status = is_lost ? kKilled : step.status;
  const bool out_of_memory = step.out_of_memory || (task.out_of_memory && step.status == kKilled);
  TaskState state = is_lost ? TaskState::cancelled : step.state;
  if (out_of_memory && has_ended(state)) state = TaskState::failed;
  return {.index = task.index,
          .id = task.id,
          .state = state,
          .apid = task.apid,
          .started = step.started,
          .ended = is_lost ? task.ended : step.ended,
          .status = status,
          .out_of_memory = out_of_memory,
          .use = step.use};
}

}  // namespace

std::string JobRow::id() const {
  const std::string suffix = step ? '.' + step->id : "";
  if (indices.empty()) return fmt::to_string(job->id) + suffix;
  return task.id == job->id ? fmt::format("{}_[{}]", job->id, indices)
                            : fmt::format("{}_{}{}", job->id, indices, suffix);
}

std::string JobRow::raw_id() const {
  return fmt::to_string(is_last_of_array() ? job->id : task.id) + (step ? '.' + step->id : "");
}

bool JobRow::is_last_of_array() const {
  std::uint64_t last = number(job->id);
  for (const auto& [state, count] : job->counts) last += count;
  return !indices.empty() && number(task.id) == last;
}

protocol::TaskRef JobRow::ref() const { return {job->id, indices.substr(0, indices.find('%'))}; }

std::string_view JobRow::state() const {
  if (task.state == TaskState::failed && task.out_of_memory) return "OUT_OF_MEMORY";
  if (task.cancelling) return "COMPLETING";
  return kStateNames.at(static_cast<std::size_t>(task.state)).name;
}

std::string_view JobRow::reason() const {
  if (task.state == TaskState::failed && task.out_of_memory) return "OutOfMemory";
  if (task.state == TaskState::failed)
    return signal() != 0 ? "JobLaunchFailure" : "NonZeroExitCode";
  if (task.state == TaskState::timed_out) return "TimeLimit";
  if (task.state == TaskState::interrupted) return "NodeDown";
  if (task.state != TaskState::waiting) return "None";
  if (task.held) return "JobHeldUser";
  constexpr auto kReasons =
      std::to_array<std::string_view>({"None", "JobHeldUser", "Dependency", "BeginTime",
                                       "JobArrayTaskLimit", "Priority", "Resources"});
  static_assert(kReasons.size() == names_of(protocol::JobWait{}).size());
  return kReasons.at(static_cast<std::size_t>(job->waits_for));
}

int JobRow::signal() const {
  return has_started() && has_ended(task.state) ? fatal_signal(task.state, task.status, task.ending)
                                                : 0;
}

int JobRow::code() const {
  const bool has_status =
      has_ended(task.state) && (has_started() || task.state != TaskState::cancelled);
  return has_status && signal() == 0 ? task.status : 0;
}

std::string JobRow::exit_code() const {
  return state() == "OUT_OF_MEMORY" ? "0:125" : fmt::format("{}:{}", code(), signal());
}

Duration JobRow::elapsed() const {
  if (!has_started()) return {};
  return (has_ended(task.state) ? task.ended.value_or(now) : now) - task.started.value_or(now);
}

std::optional<WallTime> JobRow::start() const {
  if (task.state == TaskState::waiting) return job->options.begin;
  return task.started ? task.started : task.ended;
}

std::optional<WallTime> JobRow::end() const {
  if (has_ended(task.state)) return task.ended;
  const std::optional<WallTime> from = start();
  const std::optional<Duration> limit = job->time_limit;
  return from && limit ? std::optional(*from + *limit) : std::nullopt;
}

std::string JobRow::dependency() const {
  if (reason() != "Dependency") return "(null)";
  constexpr std::array kConditions{"afterok", "afterany", "afternotok",
                                   "after",   "after",    "aftercorr"};
  std::string text;
  for (const auto& [after, of] : job->options.dependencies) {
    text +=
        fmt::format("{}{}:{}(unfulfilled)", text.empty() ? "" : ",",
                    kConditions.at(static_cast<std::size_t>(after)), protocol::format_task_ref(of));
  }
  return text;
}

std::string JobRow::detail(const std::string& key, std::string_view otherwise) const {
  const auto found = job->details.find(key);
  return found == job->details.end() ? std::string(otherwise) : printable(found->second);
}

std::string JobRow::partition() const {
  return job->options.queue.empty() ? detail("partition", kDefaultPartition) : job->options.queue;
}

std::string JobRow::qos() const { return detail("qos", kDefaultQos); }

std::string JobRow::cpus_per_task() const {
  return detail(
      "cpus-per-task",
      std::to_string(job->cpus / std::max(std::strtoul(tasks().c_str(), nullptr, 10), 1UL)));
}

std::string JobRow::tres() const {
  const std::string memory = job->memory > 0 ? ",mem=" + format_memory(job->memory, unit) : "";
  const std::string gpus = detail("gpus");
  return fmt::format("cpu={}{}{},node=1", cpus(), gpus.empty() ? "" : ",gres/gpu=" + gpus, memory);
}

std::string JobRow::file(const std::string& stream) const try {
  std::string pattern = detail(stream);
  if (pattern.empty()) pattern = detail("output");
  if (pattern.empty()) return "(null)";
  return std::filesystem::path(detail("directory")) /
         protocol::expand_pattern(pattern,
                                  {job->id, task.id, task.index, job->options.name, job->user,
                                   std::max(task.runs, 1U) - 1, is_last_of_array()});
} catch (const Error&) {
  return "(null)";  // A client may store any text there.
}

std::vector<JobRow> JobRow::steps() const {
  std::vector<JobRow> rows;
  if (!has_started()) return rows;
  if (std::optional<JobRow> own = own_step(*this)) rows.push_back(std::move(*own));
  for (const protocol::StepStatus& each : task.steps) {
    rows.push_back(
        {job, status_of(each, task), indices, host, now,
         StepOfRow{std::to_string(each.number), each.name, each.pes, each.cpus, each.pid}, unit});
  }
  return rows;
}

bool Selection::has_step_of(const JobRow& row) const {
  const JobRow whole{row.job, {.index = row.task.index, .id = row.task.id}, row.indices};
  bool is_narrowed = false;
  for (const std::string& named : steps) {
    const std::string job = named.substr(0, named.find('.'));
    if (job != whole.id() && job != whole.raw_id() && job != fmt::to_string(row.job->id)) continue;
    if (row.step && named.substr(job.size() + 1) == row.step->id) return true;
    is_narrowed = true;
  }
  return !is_narrowed;
}

Selection read_selection(const Arguments& arguments) {
  Selection selection{.users = arguments.list("--user"),
                      .names = arguments.list("--name"),
                      .partitions = arguments.list("--partition"),
                      .accounts = arguments.list("--account")};
  for (const auto& [key, value] : arguments.given) {
    if (key == "--jobs") std::ranges::move(parse_job_ids(value), std::back_inserter(selection.ids));
  }
  std::ranges::copy_if(arguments.list("--jobs"), std::back_inserter(selection.steps),
                       [](const std::string& id) { return id.find('.') != std::string::npos; });
  if (arguments.has("--me")) selection.users = {std::to_string(getuid())};
  for (const std::string& state : arguments.list("--states")) add_states(state, selection.states);
  return selection;
}

std::vector<protocol::TaskRef> parse_job_ids(std::string_view text) {
  std::vector<protocol::TaskRef> ids;
  while (!text.empty()) {
    const std::size_t mark = text.find_first_of(",[");
    const bool has_list = mark != std::string_view::npos && text[mark] == '[';
    const std::size_t end = std::min(text.find(',', has_list ? text.find(']') : 0), text.size());
    const std::string_view id = trim(text.substr(0, end));
    if (!id.empty()) ids.push_back(protocol::parse_task_ref(id.substr(0, id.find('.'))));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return ids;
}

std::vector<JobRow> select_rows(const std::vector<protocol::JobStatus>& jobs,
                                const Selection& selection, std::string_view host, WallTime now) {
  std::vector<JobRow> rows;
  for (const protocol::JobStatus& job : jobs) {
    for (JobRow& row : rows_of(job, selection)) {
      row.host = host;
      row.now = now;
      if (admits(selection, row)) rows.push_back(std::move(row));
    }
  }
  return rows;
}

std::string_view state_code(std::string_view state) {
  return std::ranges::find(kStateNames, state, &StateName::name)->code;
}

int fatal_signal(TaskState state, int status, std::string_view ending) {
  constexpr int kSignalBase = 128;
  const bool could_be = status > kSignalBase && status <= kSignalBase + SIGRTMAX;
  const bool is_plain_exit = state == TaskState::failed && ending.empty();
  return could_be && !is_plain_exit ? status - kSignalBase : 0;
}

}  // namespace psched::slurm_commands
