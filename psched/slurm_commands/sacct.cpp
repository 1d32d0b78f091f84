// sacct: lists jobs, with how they ended.
#include <unistd.h>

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
    {"-X --allocations", "", "No .batch lines"},
    {"--array", "", "A line for each waiting task of an array"},
    {"-o --format --fields", "FIELDS", "As in JobID,JobName%30,State"},
    {"-b --brief", "", "JobID, State and ExitCode"},
    {"-e --helpformat", "", "List the fields"},
    {"-n --noheader", "", "No headings"},
    {"-P --parsable2", "", "Put | between the fields"},
    {"-p --parsable", "", "Put | after each field"},
    {"--delimiter", "TEXT", "Put this instead"},
    {"-L --allclusters --local", "", "Every cluster, as always"},
    {"-M --clusters --cluster", "NAMES", "there is one cluster", Option::warned},
    {"-D --duplicates", "", "only a job's last run is listed", Option::warned},
    {"-T --truncate", "", "times are always whole", Option::warned},
    {"-l --long", "", "choose fields with -o", Option::warned},
    {"--units", "UNIT", "sizes are always exact, in M or G", Option::warned},
    {"--noconvert", "", "sizes are always exact, in M or G", Option::warned},
    {"-v --verbose", "", "there is no more to say", Option::warned},
    {"-g -q -N -W --group --qos --nodelist --wckeys", "LIST", "psched cannot select by that", Option::refused},
    {"--json --yaml", "", "use -P", Option::refused},
  };
  // clang-format on
}

Table<JobRow> accounting_table(Arguments& arguments) {
  Words items = arguments.list("--format");
  if (arguments.has("--brief")) items.insert(items.begin(), "JobID State ExitCode");
  if (items.empty()) {
    std::string usual = value_in(own_environment(), "SACCT_FORMAT")
                            .value_or("JobID JobName Partition Account AllocCPUS State ExitCode");
    std::ranges::replace(usual, ',', ' ');
    items = {usual};
  }
  Table<JobRow> table(accounting_columns(items), accounting_fields(), arguments);
  const std::string_view style = arguments.latest({"--parsable", "--parsable2"});
  Columns& columns = table.columns();
  for (std::size_t at = 0; at < columns.size(); ++at) {
    Column& column = columns[at];
    column.suffix = style.empty() ? " " : arguments.text("--delimiter", "|");
    if (!style.empty()) {
      column.width = 0;
    } else if (column.width == 0) {
      const int width = table.field(at) != nullptr ? table.field(at)->name.width : 10;
      column.width = std::abs(width);
      column.right = width > 0;
    }
  }
  if (style == "--parsable2" && !columns.empty()) columns.back().suffix.clear();
  return table;
}

std::string accounting_headings(Table<JobRow>& table, const Arguments& arguments) {
  std::string text = format_line(table.columns(), table.headings());
  if (!arguments.latest({"--parsable", "--parsable2"}).empty()) return text;
  for (const Column& column : table.columns()) text += std::string(column.width, '-') + ' ';
  return text + '\n';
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
  std::string text;
  if (arguments.has("--helpformat")) {
    for (const auto& field : accounting_fields()) text += fmt::format("{}\n", field.name.heading);
    print(text);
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
  Table<JobRow> table = accounting_table(arguments);
  flush_warnings(arguments);

  Session session;
  const Host host = session.host();
  const auto jobs = session.jobs(selection, true);
  const WallTime now = kernel::wall_now();
  std::vector<JobRow> rows = select_rows(jobs, selection, host.name, now);
  keep_period(rows, arguments, now);
  if (!arguments.has("--noheader")) text = accounting_headings(table, arguments);
  for (JobRow& row : rows) {
    text += format_line(table.columns(), table.cells(row), '+');
    row.is_batch_step = row.has_started() && !arguments.has("--allocations");
    if (row.is_batch_step) text += format_line(table.columns(), table.cells(row), '+');
  }
  print(text);
  return 0;
}

}  // namespace

Command sacct_command() {
  return {"sacct", "[OPTIONS]\nList jobs, with how they ended.", sacct_options(), sacct};
}

}  // namespace psched::slurm_commands
