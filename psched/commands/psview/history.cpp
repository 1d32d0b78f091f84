#include "psched/commands/psview/history.h"

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/json.h"
#include "psched/commands/common/table.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

// Users choose these words. A spreadsheet runs a cell that begins with a formula's first sign, and
// one that is set to split at semicolons begins a cell after each, whatever the quotes say.
std::string escape_formulas(std::string_view raw) {
  std::string text;
  bool at_start = true;
  for (const char letter : printable(raw)) {
    if (at_start && std::string_view("=+-@").find(letter) != std::string_view::npos) text += '\'';
    text += letter;
    at_start = letter == ';' || (at_start && (letter == ' ' || letter == '"'));
  }
  return text;
}

std::string csv_cell(const std::string& text) {
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string csv_seconds(Duration span) { return fmt::format("{:.6f}", to_seconds(span)); }

std::string csv_line(const protocol::Account& account) {
  return joined(
      {std::to_string(number(account.apid)), csv_cell(escape_formulas(account.user)),
       csv_cell(escape_formulas(account.job)), csv_cell(escape_formulas(account.command)),
       std::to_string(account.pes), csv_cell(format_ids(account.nodes)),
       csv_cell(format_ids(account.cpus)), iso_time(account.posted),
       account.started ? iso_time(*account.started) : "", iso_time(account.ended),
       account.time_limit ? csv_seconds(*account.time_limit) : "", csv_seconds(account.in_slices),
       csv_seconds(account.cpu_time), std::to_string(account.peak_memory),
       std::to_string(account.migrations), account.status ? std::to_string(*account.status) : "",
       csv_cell(escape_formulas(account.ending))},
      ",");
}

Json account_json(const protocol::Account& account) {
  return {{"apid", number(account.apid)},
          {"user", account.user},
          {"job", account.job},
          {"command", account.command},
          {"pes", account.pes},
          {"nodes", array_of(account.nodes)},
          {"cpus", array_of(account.cpus)},
          {"posted", iso_time(account.posted)},
          {"started", or_null(account.started, iso_time)},
          {"ended", iso_time(account.ended)},
          {"time_limit_s", or_null(account.time_limit, to_seconds)},
          {"in_slices_s", to_seconds(account.in_slices)},
          {"cpu_time_s", to_seconds(account.cpu_time)},
          {"peak_memory_bytes", account.peak_memory},
          {"migrations", account.migrations},
          {"status", or_null(account.status)},
          {"ending", account.ending}};
}

std::vector<std::string> table_cells(const protocol::Account& account) {
  const WallTime started = account.started.value_or(account.ended);
  return {std::to_string(number(account.apid)),
          printable(account.user),
          printable(account.job),
          std::to_string(account.pes),
          account.nodes.empty() ? "-" : format_ids(account.nodes),
          local_time(account.posted),
          short_duration(started - account.posted),
          short_duration(account.ended - started),
          short_duration(account.in_slices),
          short_duration(account.cpu_time),
          describe_size(account.peak_memory),
          std::to_string(account.migrations),
          printable(account.command),
          printable(account.ending)};
}

}  // namespace

// It goes through the records twice, first for the widths of the columns.
void write_history_table(const EachAccount& each, const Write& write) {
  Table table({{"Apid", Align::right},
               {"User"},
               {.heading = "Job", .optional = true},
               {"PEs", Align::right},
               {"Nodes"},
               {"Posted"},
               {"Waited", Align::right},
               {"Elapsed", Align::right},
               {"Slices", Align::right},
               {"CPU", Align::right},
               {"Memory", Align::right},
               {"Moves", Align::right},
               {"Command"},
               {"Ending"}},
              2);
  std::optional<WallTime> last_end;
  each([&](const protocol::Account& account) {
    table.make_room(table_cells(account));
    last_end = std::max(last_end.value_or(account.ended), account.ended);
  });
  if (!last_end) return write("No finished applications\n");
  write(table.heading_line() + '\n');
  each([&](const protocol::Account& account) {
    // One that has ended since has had no room made for it.
    if (account.ended <= last_end) write(table.line(table_cells(account)) + '\n');
  });
}

void write_history_csv(const EachAccount& each, const Write& write) {
  write(
      "apid,user,job,command,pes,nodes,cpus,posted,started,ended,time_limit_s,in_slices_s,"
      "cpu_time_s,peak_memory_bytes,migrations,status,ending\n");
  each([&](const protocol::Account& account) { write(csv_line(account) + '\n'); });
}

void write_history_json(const EachAccount& each, const Write& write) {
  write(fmt::format(R"({{"schema":{},"history":[)", kJsonSchema));
  const char* comma = "";
  each([&](const protocol::Account& account) {
    write(std::exchange(comma, ",") + dumped(account_json(account)));
  });
  write("]}\n");
}

}  // namespace psched::commands
