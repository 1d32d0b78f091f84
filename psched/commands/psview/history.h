// The records of finished applications, for people, spreadsheets and scripts. There may be too
// many to hold, so each is written as it comes.
#pragma once

#include <functional>
#include <string_view>

#include "gang/api/snapshot.h"
#include "psched/commands/common/job_names.h"
#include "psched/commands/psview/audit.h"
#include "psched/protocol/records.h"

namespace psched::commands {

using TakeAccount = std::function<void(const protocol::Account&)>;
// Goes through the records from the first, each time that it is called.
using EachAccount = std::function<void(const TakeAccount&)>;
using Write = std::function<void(std::string_view)>;

void write_history_table(const EachAccount& each, const Write& write);
// RFC 4180. No cell can be taken for a formula.
void write_history_csv(const EachAccount& each, const Write& write);
void write_history_json(const EachAccount& each, const Write& write);

// For the few that were asked for by apid. Their audit entries follow them.
EachAccount each_of(const std::vector<protocol::Account>& accounts);
std::string records_text(const std::vector<protocol::Account>& accounts, const AuditEntries& audit,
                         const Jobs& jobs = {});
std::string records_json(const std::vector<protocol::Account>& accounts, const AuditEntries& audit,
                         const Jobs& jobs = {});
std::string why_no_record(const gang::Snapshot& snapshot, Apid apid);

}  // namespace psched::commands
