// The little of SQLite's C interface that the database needs, with ownership and exceptions.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace psched::store {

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
  // Both are empty for NULL. The view lasts until the next step.
  std::string text(int column) const { return std::string(view(column)); }
  std::string_view view(int column) const;

 private:
  friend class Sqlite;
  explicit Statement(sqlite3_stmt* statement);

  void restart();
  void bind(int index, std::optional<std::int64_t> value);
  void bind(int index, Real real);
  void bind(int index, const std::string& value);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

class Sqlite {
 public:
  explicit Sqlite(const std::string& path);

  void execute(const std::string& statements) const;
  Statement prepare(const char* statement) const;

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace psched::store
