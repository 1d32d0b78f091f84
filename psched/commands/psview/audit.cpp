#include "psched/commands/psview/audit.h"

#include "config/text.h"
#include "psched/commands/common/escaping.h"
#include "psched/commands/common/json.h"
#include "psched/commands/common/table.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

Json audit_entry_json(const protocol::AuditEntry& entry) {
  return {{"serial", entry.serial},
          {"when", iso_time(entry.when)},
          {"uid", entry.uid},
          {"by", entry.by},
          {"action", entry.action},
          {"reason", entry.reason},
          {"apid", or_null(entry.apid, [](Apid apid) { return number(apid); })},
          {"owner", entry.owner}};
}

}  // namespace

std::string audit_table(const AuditEntries& entries) {
  Table table({{"When"}, {"Who"}, {"What"}, {.heading = "Owner", .optional = true}, {"Why"}}, 2);
  for (const protocol::AuditEntry& entry : entries) {
    table.add({local_time(entry.when), printable(entry.by), printable(entry.action),
               printable(entry.owner), printable(entry.reason)});
  }
  return table.empty() ? "No actions are on record\n" : table.text();
}

std::string audit_csv(const AuditEntries& entries) {
  std::string text = "serial,when,uid,by,action,reason,apid,owner\n";
  for (const protocol::AuditEntry& entry : entries) {
    text += joined({std::to_string(entry.serial), iso_time(entry.when), std::to_string(entry.uid),
                    csv_text(entry.by), csv_text(entry.action), csv_text(entry.reason),
                    entry.apid ? std::to_string(number(*entry.apid)) : "", csv_text(entry.owner)},
                   ",") +
            '\n';
  }
  return text;
}

std::string audit_json_array(const AuditEntries& entries) {
  return dumped(array_of(entries, audit_entry_json));
}

std::string audit_json(const AuditEntries& entries) {
  return fmt::format(R"({{"schema":{},"audit":{}}})", kJsonSchema, audit_json_array(entries)) +
         '\n';
}

}  // namespace psched::commands
