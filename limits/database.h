// The user limits database: a text file whose lines give limits to everyone, a group or a user.
//
//   default             user_cpus=16 max_time=2d
//   group staff  IA,BA  pmppmem=4gb
//   user alice   all    pmppt=unlimited weight=2
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/units.h"
#include "limits/domain.h"
#include "limits/limits.h"
#include "limits/rules.h"

namespace psched::limits {

struct Person {
  std::string user;
  std::vector<std::string> groups;  // In every spelling that a line may use: names and numbers.
  std::optional<UserId> uid;
};

struct Allowance {
  Limits limits;
  Rules rules;  // Without the groups' totals.
};

// Totals over all the applications of a user, or of a group's members.
struct Quota {
  std::string holder;  // "user ann" or "group staff"
  Rules totals;
};

class Database {
 public:
  // A user or a group that a line names.
  struct Mention {
    bool is_group = false;
    std::string name;
    std::string where;  // "FILE:LINE"
  };

  // Errors name the file and the line.
  static Database parse(std::string_view content, std::string_view name);

  // For each name: the user's own entry, else the most generous of their groups', else the default.
  // An entry for the user's name comes before one for their number. What `domain` leaves open is
  // taken from `fallback`.
  Allowance find(Domain domain, const Person& person,
                 std::optional<Domain> fallback = std::nullopt) const;
  // All of these hold at once.
  std::vector<Quota> quotas(const Person& person) const;
  double weight(const Person& person) const;

  const std::vector<Mention>& mentions() const { return mentions_; }
  // For each limit that a user can get round: a sentence that starts with "FILE:LINE: ".
  std::vector<std::string> loopholes() const;

 private:
  void read_line(const std::vector<std::string>& words, unsigned line);
  void add(const std::string& subject, const std::vector<Domain>& domains, std::string_view item,
           Limit limit);
  const Allowance& entries(Domain domain, const std::string& subject) const;
  Allowance merged(Domain domain, const Person& person) const;
  bool settles(Domain domain, const std::string& subject, const auto& key) const;

  std::string name_;
  // By domain and by subject: "default", "group staff" or "user alice".
  std::map<std::pair<Domain, std::string>, Allowance> entries_;
  std::map<std::string, Rules> group_totals_;
  std::vector<Mention> mentions_;
  bool has_weights_ = false;
};

}  // namespace psched::limits
