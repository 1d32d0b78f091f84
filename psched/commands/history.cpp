#include "psched/commands/history.h"

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/moments.h"
#include "psched/commands/table.h"

namespace psched::commands {
namespace {

// Users choose these words. A spreadsheet runs a cell that begins with a formula's first sign, and
// one that is set to split at semicolons begins a cell after each, whatever the quotes say.
std::string defused(std::string_view raw) {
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
      {std::to_string(number(account.apid)), csv_cell(defused(account.user)),
       csv_cell(defused(account.job)), csv_cell(defused(account.command)),
       std::to_string(account.pes), csv_cell(format_ids(account.nodes)),
       csv_cell(format_ids(account.cpus)), iso_time(account.posted),
       account.started ? iso_time(*account.started) : "", iso_time(account.ended),
       account.time_limit ? csv_seconds(*account.time_limit) : "", csv_seconds(account.in_slices),
       csv_seconds(account.cpu_time), std::to_string(account.peak_memory),
       std::to_string(account.migrations), account.status ? std::to_string(*account.status) : "",
       csv_cell(defused(account.ending))},
      ",");
}

}  // namespace

std::string history_table(const std::vector<protocol::Account>& accounts) {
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
  for (const protocol::Account& account : accounts) {
    const WallTime started = account.started.value_or(account.ended);
    table.add({std::to_string(number(account.apid)), printable(account.user),
               printable(account.job), std::to_string(account.pes),
               account.nodes.empty() ? "-" : format_ids(account.nodes), local_time(account.posted),
               short_duration(started - account.posted), short_duration(account.ended - started),
               short_duration(account.in_slices), short_duration(account.cpu_time),
               describe_size(account.peak_memory), std::to_string(account.migrations),
               printable(account.command), printable(account.ending)});
  }
  return table.empty() ? "No finished applications\n" : table.text();
}

std::string history_csv(const std::vector<protocol::Account>& accounts) {
  std::string text =
      "apid,user,job,command,pes,nodes,cpus,posted,started,ended,time_limit_s,in_slices_s,"
      "cpu_time_s,peak_memory_bytes,migrations,status,ending\n";
  for (const protocol::Account& account : accounts) text.append(csv_line(account)) += '\n';
  return text;
}

}  // namespace psched::commands
