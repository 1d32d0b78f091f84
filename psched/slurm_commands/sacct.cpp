// sacct: lists jobs, with how they ended.
#include <unistd.h>

#include <algorithm>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "psched/slurm_commands/accounting_fields.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/environment.h"
#include "psched/slurm_commands/session.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

Options sacct_options() {
  // clang-format off
  return {
    {"-j --jobs", "IDS", "These jobs, of any day and user"},
    {"-u --user --uid", "USERS", "Theirs (default: yours; for root, all)"},
    {"-a --allusers", "", "Everyone's"},
    {"--name", "NAMES", "Those with these names"},
    {"-s --states --state", "STATES", "Those that are now in these states"},
    {"-r --partition", "NAMES", "Those in these partitions"},
    {"-A --account --accounts", "NAMES", "Those with these labels"},
    {"-S --starttime", "WHEN", "Those that had not ended by then (default: midnight)"},
    {"-E --endtime", "WHEN", "Those that were submitted by then"},
    {"-X --allocations", "", "No lines for steps"},
    {"--array", "", "A line for each waiting task of an array"},
    {"-o --format --fields", "FIELDS", "As in JobID,JobName%30,State"},
    {"-b --brief", "", "JobID, State and ExitCode"},
    {"-e --helpformat", "", "List the fields"},
    {"-n --noheader", "", "No headings"},
    {"-P --parsable2", "", "Put | between the fields"},
    {"-p --parsable", "", "Put | after each field"},
    {"--delimiter", "TEXT", "Put this instead"},
    {"-l --long", "", "The fields on use too"},
    {"--units", "UNIT", "Sizes in K, M, G or T"},
    {"--noconvert", "", "Measured sizes in K, and the others in M"},
    {"-L --allclusters --local", "", "there is one cluster", Option::needless},
    {"-M --clusters --cluster", "NAMES", "there is one cluster", Option::needless},
    {"-D --duplicates", "", "no two jobs have one id; of a requeued job, the last run is listed", Option::needless},
    {"-v --verbose", "", "there is no more to say", Option::needless},
    {"-T --truncate", "", "times are always whole", Option::warned},
    {"-g -q -N -W --group --qos --nodelist --wckeys", "LIST", "psched cannot select by that", Option::refused},
    {"--json --yaml", "", "use -P", Option::refused},
  };
  // clang-format on
}

Table<JobRow> table_for(Arguments& arguments) {
  if (arguments.has("--brief"))
    arguments.fall_back_on({.given = {{"--format", "JobID,State,ExitCode"}}});
  if (arguments.has("--long")) {
    arguments.fall_back_on(
        {.given = {{"--format",
                    "JobID,JobIDRaw,JobName,Partition,MaxRSS,MaxRSSNode,AveRSS,AveCPU,NTasks,"
                    "AllocCPUS,Elapsed,State,ExitCode,ReqMem,ReqTRES,AllocTRES"}}});
  }
  return accounting_table(
      arguments, value_in(own_environment(), "SACCT_FORMAT")
                     .value_or("JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"));
}

char parse_unit(std::string_view text) {
  const auto unit =
      static_cast<char>(text.empty() ? 0 : std::toupper(static_cast<unsigned char>(text[0])));
  if (std::string_view("KMGTP").find(unit) == std::string_view::npos)
    throw Error("'{}' is not K, M, G, T or P", excerpt(text));
  return unit;
}

void keep_period(std::vector<JobRow>& rows, const Arguments& arguments, WallTime now) {
  const auto moment = [now](std::string_view text) { return parse_moment(text, now, false); };
  const WallTime usual = arguments.has("--jobs") ? WallTime{} : moment("today");
  const WallTime from = arguments.read("--starttime", moment).value_or(usual);
  const WallTime to = arguments.read("--endtime", moment).value_or(WallTime::max());
  std::erase_if(rows, [&](const JobRow& row) {
    return row.job->submitted > to || (has_ended(row.task.state) && row.task.ended < from);
  });
}

int sacct(Arguments& arguments) {
  if (arguments.has("--helpformat")) {
    print(list_fields(Table<JobRow>::names_of(accounting_fields())));
    return 0;
  }
  if (!arguments.operands.empty())
    throw UsageError("'{}' is not an option; a job's id goes after -j",
                     excerpt(arguments.operands[0]));
  Selection selection = read_selection(arguments);
  selection.each_task = arguments.has("--array");
  if (selection.users.empty() && selection.ids.empty() && getuid() != 0)
    selection.users = {std::to_string(getuid())};
  if (arguments.latest({"--allusers", "--user"}) == "--allusers") selection.users.clear();
  selection.with_steps = !arguments.has("--allocations");
  if (std::ranges::count(selection.states, "CANCELLED") > 0)
    selection.states.emplace_back("COMPLETING");
  const std::optional<char> unit = arguments.read("--units", parse_unit);
  const Table<JobRow> table = table_for(arguments);
  flush_warnings(arguments);

  Session session;
  const Host host = session.host();
  const auto jobs = session.jobs(selection, true);
  const WallTime now = kernel::wall_now();
  std::vector<JobRow> rows = select_rows(jobs, selection, host.name, now);
  keep_period(rows, arguments, now);
  std::string text = arguments.has("--noheader") ? "" : table.headings();
  const auto add = [&](JobRow row, char native_unit) {
    row.unit = unit.value_or(arguments.has("--noconvert") ? native_unit : '\0');
    if (selection.has_step_of(row)) text += table.line(row);
  };
  for (const JobRow& row : rows) {
    add(row, 'M');
    if (!selection.with_steps) continue;
    for (const JobRow& step : row.steps()) add(step, 'K');
  }
  print(text);
  return 0;
}

}  // namespace

Command sacct_command() {
  return {"sacct", "[OPTIONS]\nList jobs, with how they ended.", sacct_options(), sacct};
}

}  // namespace psched::slurm_commands
