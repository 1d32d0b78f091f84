// The little of SQLite's C interface that the database needs, with ownership and exceptions.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/error.h"

struct sqlite3;
struct sqlite3_stmt;
struct sqlite3_value;

namespace psched::db {

// The file is not a database, or no longer one. Trying again cannot help.
class Damaged : public Error {
 public:
  using Error::Error;
};

// A floating-point parameter. A bare double would attract the integers too.
struct Real {
  std::optional<double> value;
};

class Statement {
 public:
  // Binds the parameters from the first on, and starts the statement afresh.
  template <class... Values>
  Statement& with(const Values&... values) {
    restart();
    int index = 0;
    (bind(++index, values), ...);
    return *this;
  }
  // True while there is a row.
  bool step();

  std::int64_t integer(int column) const;
  std::optional<std::int64_t> integer_or_null(int column) const;
  std::optional<double> real_or_null(int column) const;
  std::string text(int column) const;  // Empty for NULL.

 private:
  friend class Sqlite;
  explicit Statement(sqlite3_stmt* statement);

  void restart();
  void bind(int index, std::optional<std::int64_t> value);
  void bind(int index, Real real);
  void bind(int index, const std::string& value);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

// The arguments of one call of take(); see Sqlite::scan(). The views last as long as that call.
class Values {
 public:
  explicit Values(sqlite3_value** values) : values_(values) {}

  bool is_null(int index) const;
  std::int64_t integer(int index) const;
  double real(int index) const;
  std::string_view text(int index) const;

 private:
  sqlite3_value** values_;
};

class Sqlite {
 public:
  explicit Sqlite(const std::string& path);

  void execute(const std::string& statements) const;
  Statement prepare(const char* statement) const;

  // Runs a query that calls the SQL function take() on each row. For a million rows that is much
  // faster than stepping. What `take` throws ends the query, and leaves through here.
  using Take = std::function<void(const Values&)>;
  void scan(const char* query, const std::function<void(Statement&)>& bind, const Take& take) const;

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace psched::db
