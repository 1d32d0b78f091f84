// A node's attributes by ALPS's names, which cnselect asks about and xtprocadmin shows.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "gang/api/snapshot.h"

namespace psched::commands {

using FieldValue = std::variant<std::uint64_t, std::string>;

struct NodeField {
  std::string_view name;
  FieldValue (*of)(const gang::NodeStatus&);

  bool is_number() const { return std::holds_alternative<std::uint64_t>(of({})); }
};

std::span<const NodeField> node_fields();
// In any letter case. Throws UsageError, with a suggestion.
const NodeField& node_field(std::string_view name);
std::string to_text(const FieldValue& value);

}  // namespace psched::commands
