#include "psched/store/database.h"

#include "psched/protocol/json_codec.h"

namespace psched::store {
namespace {

// Times are microseconds since 1970, and spans of time are microseconds.
constexpr const char* kSchema = R"(
  CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
  CREATE TABLE history (
    apid INTEGER PRIMARY KEY, uid INTEGER NOT NULL, user TEXT NOT NULL, job TEXT NOT NULL,
    command TEXT NOT NULL, pes INTEGER NOT NULL, nodes TEXT NOT NULL, cpus TEXT NOT NULL,
    posted INTEGER NOT NULL, started INTEGER, ended INTEGER NOT NULL, time_limit INTEGER,
    in_slices INTEGER NOT NULL, cpu_time INTEGER NOT NULL, peak_memory INTEGER NOT NULL,
    migrations INTEGER NOT NULL, status INTEGER, ending TEXT NOT NULL);
  CREATE INDEX history_by_end ON history (ended);
)";

std::int64_t stored(Duration span) { return span.count(); }
std::int64_t stored(WallTime time) { return stored(time.time_since_epoch()); }
std::int64_t stored(Apid apid) { return static_cast<std::int64_t>(number(apid)); }

template <class T>
std::optional<std::int64_t> stored(const std::optional<T>& value) {
  return value ? std::optional(stored(*value)) : std::nullopt;
}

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
                            .posted = WallTime(Duration(row.integer(8))),
                            .ended = WallTime(Duration(row.integer(10))),
                            .in_slices = Duration(row.integer(12)),
                            .cpu_time = Duration(row.integer(13)),
                            .peak_memory = static_cast<Bytes>(row.integer(14)),
                            .migrations = static_cast<unsigned>(row.integer(15)),
                            .ending = row.text(17)};
  if (const auto started = row.integer_or_null(9)) account.started = WallTime(Duration(*started));
  if (const auto limit = row.integer_or_null(11)) account.time_limit = Duration(*limit);
  if (const auto status = row.integer_or_null(16)) account.status = static_cast<int>(*status);
  return account;
}

std::int64_t only_integer(const Sqlite& sqlite, const char* query) {
  Statement statement = sqlite.prepare(query);
  return statement.step() ? statement.integer(0) : 0;
}

}  // namespace

Database::Database(const std::string& path, bool alone) : sqlite_(path) {
  if (alone) sqlite_.execute("PRAGMA locking_mode = EXCLUSIVE");
  const std::int64_t version = only_integer(sqlite_, "PRAGMA user_version");
  if (version > kSchemaVersion) {
    throw Error("it has schema version {}, and this release knows {}; upgrade psched", version,
                kSchemaVersion);
  }
  // The page cache is held to 256 KB so that the daemon does not grow with its history.
  sqlite_.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -256");
  if (version == 0) {
    sqlite_.execute(
        fmt::format("BEGIN; {} PRAGMA user_version = {}; COMMIT", kSchema, kSchemaVersion));
  }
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
  return Apid(only_integer(sqlite_, "SELECT value FROM state WHERE name = 'last_apid'"));
}

std::vector<protocol::Account> Database::history(const protocol::HistoryFilter& filter,
                                                 unsigned most) const {
  Statement select = sqlite_.prepare(
      "SELECT * FROM history WHERE apid > ?1 AND (?2 IN ('', user, CAST(uid AS TEXT)))"
      " AND (?3 IS NULL OR ended >= ?3) AND (?4 IS NULL OR posted <= ?4) ORDER BY apid LIMIT ?5");
  select.with(stored(filter.after), filter.user, stored(filter.since), stored(filter.until), most);
  std::vector<protocol::Account> accounts;
  while (select.step()) accounts.push_back(account_in(select));
  return accounts;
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

  Statement add = sqlite_.prepare(
      "REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const protocol::Account& one : changes.accounts) {
    add.with(stored(one.apid), one.uid, one.user, one.job, one.command, one.pes,
             format_ids(one.nodes), format_ids(one.cpus), stored(one.posted), stored(one.started),
             stored(one.ended), stored(one.time_limit), stored(one.in_slices), stored(one.cpu_time),
             one.peak_memory, one.migrations, one.status, one.ending)
        .step();
  }
  if (changes.prune_before) {
    sqlite_.prepare("DELETE FROM history WHERE ended < ?")
        .with(stored(changes.prune_before))
        .step();
  }
}

}  // namespace psched::store
