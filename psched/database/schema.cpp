#include "psched/database/schema.h"

#include <array>

namespace psched::db {
namespace {

// Times are microseconds since 1970, and spans of time are microseconds unless they say otherwise.
// The daemon waits for these steps as it starts, so none may read or index the history's rows.
constexpr std::array<const char*, kNewestSchema> kMigrations{
    R"(
  CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
  CREATE TABLE history (
    apid INTEGER PRIMARY KEY, uid INTEGER NOT NULL, user TEXT NOT NULL, job TEXT NOT NULL,
    command TEXT NOT NULL, pes INTEGER NOT NULL, nodes TEXT NOT NULL, cpus TEXT NOT NULL,
    posted INTEGER NOT NULL, started INTEGER, ended INTEGER NOT NULL, time_limit INTEGER,
    in_slices INTEGER NOT NULL, cpu_time INTEGER NOT NULL, peak_memory INTEGER NOT NULL,
    migrations INTEGER NOT NULL, status INTEGER, ending TEXT NOT NULL);
  CREATE INDEX history_by_end ON history (ended);
)",
    // AUTOINCREMENT, so that no serial comes again after pruning.
    R"(
  ALTER TABLE history ADD COLUMN user_group TEXT;
  ALTER TABLE history ADD COLUMN reserved_seconds REAL;
  CREATE TABLE audit (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, uid INTEGER NOT NULL,
    actor TEXT NOT NULL, action TEXT NOT NULL, reason TEXT NOT NULL, apid INTEGER,
    owner TEXT NOT NULL);
  CREATE INDEX audit_by_time ON audit (time);
  CREATE INDEX audit_by_apid ON audit (apid);
  CREATE TABLE outside (
    start INTEGER NOT NULL, uid INTEGER NOT NULL, user TEXT NOT NULL, user_group TEXT NOT NULL,
    cpu_seconds REAL NOT NULL, PRIMARY KEY (start, uid, user, user_group)) WITHOUT ROWID;
)",
    R"(
  ALTER TABLE history ADD COLUMN gpus TEXT;
  ALTER TABLE history ADD COLUMN gpu_seconds REAL;
)"};

}  // namespace

int schema_version(const Sqlite& sqlite) {
  Statement pragma = sqlite.prepare("PRAGMA user_version");
  const std::int64_t version = pragma.step() ? pragma.integer(0) : 0;
  if (version < 0 || version > kNewestSchema) {
    throw Error("it has schema version {}, and this release knows {}; upgrade psched", version,
                kNewestSchema);
  }
  return static_cast<int>(version);
}

void migrate(const Sqlite& sqlite) {
  sqlite.execute("BEGIN IMMEDIATE");
  for (int step = schema_version(sqlite); step < kNewestSchema; ++step) {
    sqlite.execute(kMigrations.at(step));
  }
  sqlite.execute(fmt::format("PRAGMA user_version = {}; COMMIT", kNewestSchema));
}

}  // namespace psched::db
