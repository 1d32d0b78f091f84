#include "psched/commands/psview/history.h"

#include <algorithm>
#include <utility>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/escaping.h"
#include "psched/commands/common/job_tables.h"
#include "psched/commands/common/json.h"
#include "psched/commands/common/status_json.h"
#include "psched/commands/common/table.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

std::string csv_seconds(Duration span) { return fmt::format("{:.6f}", to_seconds(span)); }

std::string csv_line(const protocol::Account& account) {
  return joined(
      {std::to_string(number(account.apid)), csv_text(account.user), csv_text(account.job),
       csv_text(account.command), std::to_string(account.pes), csv_cell(format_ids(account.nodes)),
       csv_cell(format_ids(account.cpus)), iso_time(account.posted),
       account.started ? iso_time(*account.started) : "", iso_time(account.ended),
       account.time_limit ? csv_seconds(*account.time_limit) : "", csv_seconds(account.in_slices),
       csv_seconds(account.cpu_time), std::to_string(account.peak_memory),
       std::to_string(account.migrations), account.status ? std::to_string(*account.status) : "",
       csv_text(account.ending), csv_text(joined(account.gpus, " ")),
       fmt::format("{:.6f}", account.gpu_seconds)},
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
          {"ending", account.ending},
          {"gpus", account.gpus},
          {"gpu_time_s", account.gpu_seconds}};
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
          account.gpus.empty() ? "" : short_seconds(account.gpu_seconds),
          describe_size(account.peak_memory),
          std::to_string(account.migrations),
          printable(account.command),
          printable(account.ending)};
}

// Leaves the object open.
void write_history_member(const EachAccount& each, const Write& write) {
  write(fmt::format(R"({{"schema":{},"history":[)", kJsonSchema));
  const char* comma = "";
  each([&](const protocol::Account& account) {
    write(std::exchange(comma, ",") + dumped(account_json(account)));
  });
  write("]");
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
               {.heading = "GPU", .align = Align::right, .optional = true},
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
      "cpu_time_s,peak_memory_bytes,migrations,status,ending,gpus,gpu_time_s\n");
  each([&](const protocol::Account& account) { write(csv_line(account) + '\n'); });
}

void write_history_json(const EachAccount& each, const Write& write) {
  write_history_member(each, write);
  write("}\n");
}

EachAccount each_of(const std::vector<protocol::Account>& accounts) {
  return [&accounts](const TakeAccount& take) { std::ranges::for_each(accounts, take); };
}

std::string records_text(const std::vector<protocol::Account>& accounts, const AuditEntries& audit,
                         const Jobs& jobs) {
  std::string text = jobs.empty() ? "" : jobs_text({jobs});
  if (!accounts.empty()) {
    if (!text.empty()) text += '\n';
    write_history_table(each_of(accounts), [&](std::string_view more) { text += more; });
  }
  if (audit.empty()) return text;
  return text + (text.empty() ? "" : "\n") + audit_table(audit);
}

std::string records_json(const std::vector<protocol::Account>& accounts, const AuditEntries& audit,
                         const Jobs& jobs) {
  std::string text;
  write_history_member(each_of(accounts), [&](std::string_view more) { text += more; });
  if (!jobs.empty()) text += R"(,"jobs":)" + jobs_json_array(jobs);
  return text + R"(,"audit":)" + audit_json_array(audit) + "}\n";
}

std::string why_no_record(const gang::Snapshot& snapshot, Apid apid) {
  for (const auto* list : {&snapshot.posted, &snapshot.launched}) {
    if (std::ranges::count(*list, apid, &gang::AppStatus::apid) == 0) continue;
    return fmt::format("application {0} is still alive; apstat -v {0} shows it", apid);
  }
  return fmt::format("there is no application {} on record; psview --history lists those that are",
                     apid);
}

}  // namespace psched::commands
