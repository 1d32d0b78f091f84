#include "psched/database/sqlite.h"

#include <sqlite3.h>

#include <exception>

namespace psched::db {
namespace {

void check(sqlite3* connection, int result) {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB) {
    throw Damaged("{}", sqlite3_errmsg(connection));
  }
  throw Error("{}", sqlite3_errmsg(connection));
}

struct Scan {
  const Sqlite::Take& take;
  std::exception_ptr failure;
};

// No exception may pass through SQLite's frames.
void take_row(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  Scan& scan = *static_cast<Scan*>(sqlite3_user_data(context));
  try {
    scan.take(Values(values));
  } catch (...) {
    scan.failure = std::current_exception();
    sqlite3_result_error(context, "the scan was given up", -1);
  }
}

// Null takes the function away.
int define_take(sqlite3* connection, Scan* scan) {
  return sqlite3_create_function(connection, "take", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, scan,
                                 scan == nullptr ? nullptr : take_row, nullptr, nullptr);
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

std::string Statement::text(int column) const {
  const void* bytes = sqlite3_column_blob(statement_.get(), column);
  if (bytes == nullptr) return {};
  return {static_cast<const char*>(bytes),
          static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

bool Values::is_null(int index) const { return sqlite3_value_type(values_[index]) == SQLITE_NULL; }

std::int64_t Values::integer(int index) const { return sqlite3_value_int64(values_[index]); }

double Values::real(int index) const { return sqlite3_value_double(values_[index]); }

std::string_view Values::text(int index) const {
  const void* bytes = sqlite3_value_blob(values_[index]);
  if (bytes == nullptr) return {};
  return {static_cast<const char*>(bytes),
          static_cast<std::size_t>(sqlite3_value_bytes(values_[index]))};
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

void Sqlite::scan(const char* query, const std::function<void(Statement&)>& bind,
                  const Take& take) const {
  Scan scan{take};
  check(connection_.get(), define_take(connection_.get(), &scan));
  try {
    Statement statement = prepare(query);
    bind(statement);
    statement.step();
  } catch (const Error&) {
    if (!scan.failure) scan.failure = std::current_exception();
  }
  define_take(connection_.get(), nullptr);
  if (scan.failure) std::rethrow_exception(scan.failure);
}

}  // namespace psched::db
