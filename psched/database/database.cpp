#include "psched/database/database.h"

#include <fmt/ranges.h>

#include "config/text.h"
#include "psched/database/columns.h"
#include "psched/protocol/json_codec.h"

namespace psched::db {
namespace {

// In the order of the table's columns.
protocol::Account account_in(const Statement& row) {
  protocol::Account account{.apid = Apid(row.integer(0)),
                            .uid = static_cast<UserId>(row.integer(1)),
                            .user = row.text(2),
                            .job = row.text(3),
                            .command = row.text(4),
                            .pes = static_cast<unsigned>(row.integer(5)),
                            .nodes = parse_ids<NodeSet>(row.text(6)),
                            .cpus = parse_ids<CpuSet>(row.text(7)),
                            .posted = time_in(row, 8),
                            .started = time_or_null_in(row, 9),
                            .ended = time_in(row, 10),
                            .in_slices = Duration(row.integer(12)),
                            .cpu_time = Duration(row.integer(13)),
                            .peak_memory = static_cast<Bytes>(row.integer(14)),
                            .migrations = static_cast<unsigned>(row.integer(15)),
                            .ending = row.text(17),
                            .group = row.text(18),
                            .reserved_seconds = row.real_or_null(19),
                            .gpu_seconds = row.real_or_null(21).value_or(0)};
  const std::string gpus = row.text(20);
  for (const std::string_view uuid : split_blanks(gpus)) account.gpus.emplace_back(uuid);
  if (const auto limit = row.integer_or_null(11)) account.time_limit = Duration(*limit);
  if (const auto status = row.integer_or_null(16)) account.status = static_cast<int>(*status);
  return account;
}

protocol::AuditEntry audit_entry_in(const Statement& row) {
  protocol::AuditEntry entry{.serial = static_cast<std::uint64_t>(row.integer(0)),
                             .when = time_in(row, 1),
                             .uid = static_cast<UserId>(row.integer(2)),
                             .by = row.text(3),
                             .action = row.text(4),
                             .reason = row.text(5),
                             .owner = row.text(7)};
  if (const auto apid = row.integer_or_null(6)) entry.apid = Apid(*apid);
  return entry;
}

// Spelt apart, since "?6 IS NULL OR apid = ?6" would scan the table for one apid.
const char* apid_clause(const protocol::HistoryFilter& filter) {
  return filter.apid ? "apid = ?6" : "?6 IS NULL";
}

void add_accounts(const Sqlite& sqlite, const std::vector<protocol::Account>& accounts) {
  Statement add = sqlite.prepare(
      "REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
      "?)");
  for (const protocol::Account& one : accounts) {
    const std::string gpus = fmt::format("{}", fmt::join(one.gpus, " "));
    add.with(stored(one.apid), one.uid, one.user, one.job, one.command, one.pes,
             format_ids(one.nodes), format_ids(one.cpus), stored(one.posted), stored(one.started),
             stored(one.ended), stored(one.time_limit), stored(one.in_slices), stored(one.cpu_time),
             one.peak_memory, one.migrations, one.status, one.ending, one.group,
             Real{one.reserved_seconds}, gpus, Real{one.gpu_seconds})
        .step();
  }
}

void add_audit_entries(const Sqlite& sqlite, const std::vector<protocol::AuditEntry>& entries) {
  if (entries.empty()) return;
  Statement add = sqlite.prepare("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)");
  for (const protocol::AuditEntry& one : entries) {
    add.with(stored(one.when), one.uid, one.by, one.action, one.reason, stored(one.apid), one.owner)
        .step();
  }
}

void add_outside_use(const Sqlite& sqlite, const std::vector<protocol::OutsideUse>& uses) {
  if (uses.empty()) return;
  Statement add = sqlite.prepare(
      "INSERT INTO outside VALUES (?, ?, ?, ?, ?)"
      " ON CONFLICT (start, uid, user, user_group)"
      " DO UPDATE SET cpu_seconds = cpu_seconds + excluded.cpu_seconds");
  for (const protocol::OutsideUse& one : uses) {
    add.with(stored(one.from), one.uid, one.user, one.group, Real{one.cpu_seconds}).step();
  }
}

void prune(const Sqlite& sqlite, WallTime before) {
  for (const char* statement :
       {"DELETE FROM history WHERE ended < ?", "DELETE FROM audit WHERE time < ?",
        "DELETE FROM outside WHERE start < ?"}) {
    sqlite.prepare(statement).with(stored(before)).step();
  }
}

}  // namespace

Database::Database(const std::string& path, bool alone) : sqlite_(path) {
  if (alone) sqlite_.execute("PRAGMA locking_mode = EXCLUSIVE");
  const int version = schema_version(sqlite_);
  // The page cache is held to 256 KB so that the daemon does not grow with its history.
  sqlite_.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -256");
  if (version == 0 || (version < kSchemaVersion && !alone)) migrate(sqlite_);
}

std::optional<std::string> Database::value_of(const std::string& name) const {
  Statement select = sqlite_.prepare("SELECT value FROM state WHERE name = ?");
  return select.with(name).step() ? std::optional(select.text(0)) : std::nullopt;
}

PersistentState Database::persistent_state() const {
  const auto text = value_of("standing");
  try {
    return text ? protocol::from_json_text<PersistentState>(*text) : PersistentState{};
  } catch (const Error& error) {
    throw Damaged("{}", error.what());
  }
}

Apid Database::last_apid() const {
  Statement select = sqlite_.prepare("SELECT value FROM state WHERE name = 'last_apid'");
  return Apid(select.step() ? select.integer(0) : 0);
}

PastUse Database::past_use() const {
  const auto text = value_of("past_use");
  try {
    return text ? protocol::from_json_text<PastUse>(*text) : PastUse{};
  } catch (const Error&) {
    return {};  // It would have faded anyway, which is no reason to set the history aside.
  }
}

std::vector<protocol::Account> Database::history(const protocol::HistoryFilter& filter,
                                                 unsigned most) const {
  const std::string text = fmt::format(
      "SELECT * FROM history WHERE apid > ?1 AND (?2 IN ('', user, CAST(uid AS TEXT)))"
      " AND (?3 IS NULL OR ended >= ?3) AND (?4 IS NULL OR posted <= ?4) AND {}"
      " ORDER BY apid LIMIT ?5",
      apid_clause(filter));
  Statement select = sqlite_.prepare(text.c_str());
  select.with(stored(filter.after), filter.user, stored(filter.since), stored(filter.until), most,
              stored(filter.apid));
  std::vector<protocol::Account> accounts;
  while (select.step()) accounts.push_back(account_in(select));
  return accounts;
}

std::vector<protocol::Account> Database::latest_history(unsigned most) const {
  Statement select =
      sqlite_.prepare("SELECT apid FROM history ORDER BY apid DESC LIMIT 1 OFFSET ?1");
  select.with(most);
  return history({.after = select.step() ? Apid(select.integer(0)) : Apid{}}, most);
}

std::vector<protocol::AuditEntry> Database::audit(const protocol::QueryAudit& query,
                                                  unsigned most) const {
  const protocol::HistoryFilter& filter = query.filter;
  // "root (logged in as bob)" is found under either name.
  const std::string text = fmt::format(
      "SELECT * FROM audit WHERE serial > ?1 AND (?2 IN ('', actor, owner, CAST(uid AS TEXT))"
      " OR instr(actor, ?2 || ' (') = 1 OR instr(actor, ' as ' || ?2 || ')') > 0)"
      " AND (?3 IS NULL OR time >= ?3) AND (?4 IS NULL OR time <= ?4) AND {}"
      " ORDER BY serial LIMIT ?5",
      apid_clause(filter));
  Statement select = sqlite_.prepare(text.c_str());
  select.with(query.after, filter.user, stored(filter.since), stored(filter.until), most,
              stored(filter.apid));
  std::vector<protocol::AuditEntry> entries;
  while (select.step()) entries.push_back(audit_entry_in(select));
  return entries;
}

void Database::write(const Changes& changes) {
  sqlite_.execute("BEGIN IMMEDIATE");
  try {
    apply(changes);
    sqlite_.execute("COMMIT");
  } catch (const Error&) {
    try {
      sqlite_.execute("ROLLBACK");
    } catch (const Error&) {
      // Some failures, a full disk among them, have rolled back already.
    }
    throw;
  }
}

void Database::apply(const Changes& changes) {
  Statement set = sqlite_.prepare("REPLACE INTO state VALUES (?, ?)");
  set.with("last_apid", stored(std::max(changes.last_apid, last_apid()))).step();
  if (changes.state) set.with("standing", protocol::to_json_text(*changes.state)).step();
  if (changes.past_use) set.with("past_use", protocol::to_json_text(*changes.past_use)).step();
  add_accounts(sqlite_, changes.accounts);
  add_audit_entries(sqlite_, changes.audit);
  add_outside_use(sqlite_, changes.outside);
  if (changes.prune_before) prune(sqlite_, *changes.prune_before);
}

}  // namespace psched::db
