#include "psched/store/sqlite.h"

#include <sqlite3.h>

namespace psched::store {
namespace {

void check(sqlite3* connection, int result) {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB) {
    throw Damaged("{}", sqlite3_errmsg(connection));
  }
  throw Error("{}", sqlite3_errmsg(connection));
}

}  // namespace

Statement::Statement(sqlite3_stmt* statement) : statement_(statement, sqlite3_finalize) {}

void Statement::restart() { sqlite3_reset(statement_.get()); }

void Statement::bind(int index, std::optional<std::int64_t> value) {
  check(sqlite3_db_handle(statement_.get()),
        value ? sqlite3_bind_int64(statement_.get(), index, *value)
              : sqlite3_bind_null(statement_.get(), index));
}

void Statement::bind(int index, Real real) {
  check(sqlite3_db_handle(statement_.get()),
        real.value ? sqlite3_bind_double(statement_.get(), index, *real.value)
                   : sqlite3_bind_null(statement_.get(), index));
}

void Statement::bind(int index, const std::string& value) {
  check(sqlite3_db_handle(statement_.get()),
        sqlite3_bind_text64(statement_.get(), index, value.data(), value.size(),
                            SQLITE_TRANSIENT,  // NOLINT(performance-no-int-to-ptr)
                            SQLITE_UTF8));
}

bool Statement::step() {
  const int result = sqlite3_step(statement_.get());
  check(sqlite3_db_handle(statement_.get()), result);
  return result == SQLITE_ROW;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::optional<std::int64_t> Statement::integer_or_null(int column) const {
  if (sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) return std::nullopt;
  return integer(column);
}

std::optional<double> Statement::real_or_null(int column) const {
  if (sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(statement_.get(), column);
}

std::string_view Statement::view(int column) const {
  const void* bytes = sqlite3_column_blob(statement_.get(), column);
  if (bytes == nullptr) return {};
  return {static_cast<const char*>(bytes),
          static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Sqlite::Sqlite(const std::string& path) : connection_(nullptr, sqlite3_close_v2) {
  sqlite3* opened = nullptr;
  const int result =
      sqlite3_open_v2(path.c_str(), &opened,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  check(opened, result);
  // An administrator may be looking at the file with the sqlite3 shell.
  sqlite3_busy_timeout(opened, 2000);
}

void Sqlite::execute(const std::string& statements) const {
  check(connection_.get(),
        sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

Statement Sqlite::prepare(const char* statement) const {
  sqlite3_stmt* prepared = nullptr;
  check(connection_.get(),
        sqlite3_prepare_v2(connection_.get(), statement, -1, &prepared, nullptr));
  return Statement(prepared);
}

}  // namespace psched::store
