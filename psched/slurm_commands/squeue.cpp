// squeue: lists the jobs that wait or run.
#include <algorithm>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/environment.h"
#include "psched/slurm_commands/job_fields.h"
#include "psched/slurm_commands/session.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

Options squeue_options() {
  // clang-format off
  return {
    {"-j --jobs", "IDS", "These jobs"},
    {"-u --user --users", "USERS", "Theirs"},
    {"--me", "", "Yours"},
    {"-n --name", "NAMES", "Those with these names"},
    {"-t --states", "STATES", "Those in these states, or all"},
    {"-p --partition --partitions", "NAMES", "Those in these partitions"},
    {"-A --account --accounts", "NAMES", "Those with these labels"},
    {"-w --nodelist --nodes", "HOSTS", "Those that run there"},
    {"-r --array", "", "A line for each waiting task of an array"},
    {"-o --format", "FORMAT", "As in '%.18i %9P %T'"},
    {"-O --Format", "FIELDS", "As in jobid,name:30,state"},
    {"-l --long", "", "More columns"},
    {"--start", "", "Waiting jobs, with any start time that they have"},
    {"-S --sort", "LETTERS", "-o's letters; a - before one reverses it"},
    {"-h --noheader", "", "No headings"},
    {"-s --steps", "[IDS]", "The steps that run, in place of their jobs"},
    {"--noconvert", "", "sizes are always exact", Option::needless},
    {"-a --all --local --hide --only-job-state", "", "there is nothing to leave out", Option::needless},
    {"-M --clusters --cluster", "NAMES", "there is one cluster", Option::needless},
    {"-v --verbose", "", "there is no more to say", Option::needless},
    {"-i --iterate", "SECONDS", "use watch", Option::refused},
    {"-q -L -R --qos --licenses --reservation", "NAMES", "psched cannot select by that", Option::refused},
    {"--json --yaml", "", "use -o", Option::refused},
  };
  // clang-format on
}

constexpr auto kSqueueVariables = std::to_array<OptionVariable>({
    {"SQUEUE_ACCOUNT", "--account"},
    {"SQUEUE_ARRAY", "--array"},
    {"SQUEUE_FORMAT", "--format"},
    {"SQUEUE_FORMAT2", "--Format"},
    {"SQUEUE_NAMES", "--name"},
    {"SQUEUE_PARTITION", "--partition"},
    {"SQUEUE_SORT", "--sort"},
    {"SQUEUE_STATES", "--states"},
    {"SQUEUE_USERS", "--user"},
});

void add_squeue_defaults(Arguments& arguments) {
  Arguments defaults = parse_variables(own_environment(), kSqueueVariables, squeue_options());
  std::erase_if(defaults.given, [&](const auto& each) { return arguments.has(each.key); });
  arguments.fall_back_on(defaults);
  if (!arguments.text("--steps").empty()) arguments.operands.push_back(arguments.text("--steps"));
  // -j's value is optional in Slurm, which therefore takes an operand after it for a list of jobs.
  for (const std::string& operand : arguments.operands) {
    if (!arguments.has("--jobs") && !arguments.has("--steps"))
      throw UsageError("'{}' is not an option; a job's id goes after -j", excerpt(operand));
    arguments.given.push_back({"--jobs", operand});
  }
}

std::string_view queue_format(const Arguments& arguments) {
  if (arguments.has("--steps")) return "%.15i %.8j %.9P %.8u %.9M %N";
  if (arguments.has("--start")) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  return arguments.has("--long") ? "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
                                 : "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
}

// Numbers and spans sort by their length first; with that, 9 comes before 10.
bool sorts_before(const std::string& left, const std::string& right) {
  const auto key = [](const std::string& text) {
    const bool is_number = !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0;
    return std::tuple<bool, std::size_t, const std::string&>(
        !is_number, is_number ? std::min(text.find('_'), text.size()) : 0, text);
  };
  return key(left) < key(right);
}

void sort_rows(std::vector<JobRow>& rows, Arguments& arguments) {
  Words keys = arguments.has("--sort") ? arguments.list("--sort") : Words{"P", "t"};
  std::ranges::reverse(keys);
  for (const std::string& key : keys) {
    const auto field = std::ranges::find(queue_fields(), key.back(),
                                         [](const auto& each) { return each.name.letter; });
    if (field == queue_fields().end()) {
      arguments.warn_ignored("--sort=" + key, "psched has no such field");
      continue;
    }
    std::ranges::stable_sort(rows, [&](const JobRow& left, const JobRow& right) {
      return key[0] == '-' ? sorts_before(field->value(right), field->value(left))
                           : sorts_before(field->value(left), field->value(right));
    });
  }
}

void drop_unwanted(std::vector<JobRow>& rows, const Arguments& arguments, const Host& host) {
  const Words hosts = expand_hosts(arguments.text("--nodelist"));
  const bool is_here =
      std::ranges::any_of(hosts, [&](const auto& name) { return host.is_called(name); });
  std::erase_if(rows, [&](const JobRow& row) {
    return row.is_forgotten() || (!hosts.empty() && !(is_here && row.has_started()));
  });
}

// Tools take the failure for the job's end.
void check_known(const protocol::TaskRef& ref, Session& session) {
  const auto jobs = session.jobs({.ids = {ref.job}, .ended = true});
  if (jobs.empty() || jobs[0].ended.value_or(WallTime::max()) < kernel::wall_now() - kShownAfterEnd)
    throw unknown_job(ref);
}

std::vector<JobRow> running_steps(const std::vector<JobRow>& jobs, const Selection& selection) {
  std::vector<JobRow> steps;
  for (const JobRow& job : jobs) {
    std::vector<JobRow> own = job.steps();
    std::ranges::stable_partition(own,
                                  [](const JobRow& row) { return row.step.value().id != "batch"; });
    std::ranges::copy_if(own, std::back_inserter(steps), [&](const JobRow& row) {
      return !has_ended(row.task.state) && selection.has_step_of(row);
    });
  }
  return steps;
}

int squeue(Arguments& arguments) {
  add_squeue_defaults(arguments);
  Selection selection = read_selection(arguments);
  selection.each_task = arguments.has("--array");
  if (arguments.has("--start")) selection.states = {"PENDING"};
  if (selection.states.empty()) selection.states = {"PENDING", "RUNNING", "COMPLETING"};
  const bool with_ended = std::ranges::any_of(selection.states, [](std::string_view state) {
    return state != "PENDING" && state != "RUNNING" && state != "COMPLETING";
  });
  selection.with_steps = arguments.has("--steps");
  std::vector<Field<JobRow>> fields(queue_fields().begin(), queue_fields().end());
  if (selection.with_steps) fields.front().name.heading = "STEPID";
  const Table<JobRow> table(chosen_columns(arguments, queue_format(arguments)), fields, arguments);

  Session session;
  const Host host = session.host();
  const auto jobs = session.jobs(selection, with_ended);
  std::vector<JobRow> rows = select_rows(jobs, selection, host.name, kernel::wall_now());
  drop_unwanted(rows, arguments, host);
  if (rows.empty() && selection.ids.size() == 1) check_known(selection.ids[0], session);
  sort_rows(rows, arguments);
  if (selection.with_steps) rows = running_steps(rows, selection);
  flush_warnings(arguments);

  std::string text;
  if (!arguments.has("--noheader"))
    text = (arguments.has("--long") ? date_line() : "") + table.headings();
  for (const JobRow& row : rows) text += table.line(row);
  print(text);
  return 0;
}

}  // namespace

Command squeue_command() {
  return {"squeue", "[OPTIONS]\nList the jobs that wait or run.", squeue_options(), squeue};
}

}  // namespace psched::slurm_commands
