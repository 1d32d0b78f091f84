// The user limits database: a text file whose lines give limits to everyone, a group or a user.
//
//   default      IA     mppssp=8 pmppt=30m
//   group staff  IA,BA  pmppmem=4gb
//   user alice   all    pmppt=unlimited
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/units.h"
#include "limits/domain.h"
#include "limits/limits.h"

namespace psched::limits {

class Database {
 public:
  // Errors name the file and the line.
  static Database parse(std::string_view content, std::string_view name);

  // For each resource: the user's own entry, else the most generous of their groups', else the
  // default. An entry for the user's name comes before one for their number. `groups` has every
  // spelling that an entry may use: names, and numbers in decimal.
  Limits find(Domain domain, const std::string& user, const std::vector<std::string>& groups,
              std::optional<UserId> uid = std::nullopt) const;

 private:
  void read_line(const std::vector<std::string>& words, std::string_view name);
  const Limits& entries(Domain domain, const std::string& subject) const;

  // By domain and by subject: "default", "group staff" or "user alice".
  std::map<std::pair<Domain, std::string>, Limits> entries_;
};

}  // namespace psched::limits
