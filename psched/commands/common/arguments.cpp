#include "psched/commands/common/arguments.h"

#include <algorithm>
#include <charconv>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::commands {

Apid parse_apid(std::string_view text) {
  try {
    return static_cast<Apid>(parse_integer(text, 1, INT64_MAX));
  } catch (const Error&) {
    throw Error("'{}' is not an apid, which is a number such as apstat lists", excerpt(text));
  }
}

NodeSet parse_nodes(std::string_view text) {
  auto nodes = parse_ids<NodeSet>(text);
  if (nodes.empty()) throw Error("the list of nodes is empty; write it as 0,2-3");
  return nodes;
}

std::string parse_reason(std::string_view text) {
  constexpr std::size_t kLongestReason = 300;
  text = trim(text);
  if (text.size() > kLongestReason) {
    throw Error("a reason may have {} bytes, and this has {}; shorten it", kLongestReason,
                text.size());
  }
  return std::string(text);
}

std::string parse_user(std::string_view text) {
  if (trim(text).empty()) throw Error("the user's name is empty");
  return std::string(trim(text));
}

std::optional<UserId> as_uid(std::string_view user) {
  UserId uid = 0;
  const char* end = user.data() + user.size();
  const auto [stop, error] = std::from_chars(user.data(), end, uid);
  return error == std::errc() && stop == end ? std::optional(uid) : std::nullopt;
}

void UserList::add(std::string_view list) {
  if (list.empty()) throw Error("the user's name is empty");
  for (const std::string_view user : split(list, ',')) users.push_back(parse_user(user));
}

bool UserList::has(UserId uid, std::string_view name) const {
  return std::ranges::any_of(
      users, [&](const std::string& user) { return user == name || as_uid(user) == uid; });
}

}  // namespace psched::commands
