// The arguments that several commands take. The parsers throw Error.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/id_set.h"
#include "config/units.h"

namespace psched::commands {

Apid parse_apid(std::string_view text);
// As parse_ids(), but an empty list is an error.
NodeSet parse_nodes(std::string_view text);
// For the audit trail. One that the daemon would refuse is refused before anything is done.
std::string parse_reason(std::string_view text);

// A name or a number.
std::string parse_user(std::string_view text);
// None for a name.
std::optional<UserId> as_uid(std::string_view user);

// Matched against what the daemon has published: a static program cannot look users up.
struct UserList {
  std::vector<std::string> users;

  // "ann,1001"
  void add(std::string_view list);
  bool empty() const { return users.empty(); }
  bool has(UserId uid, std::string_view name) const;
};

}  // namespace psched::commands
