// cnselect's expressions, such as `availmem.lt.3000 .and. (label0.eq."red" .or. numcores.gt.1)`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "psched/commands/nodes/node_fields.h"

namespace psched::commands {

// .not. binds tightest, then .and., then .or. Letter case counts nowhere, not even in labels.
class NodeExpression {
 public:
  // One that every node meets.
  NodeExpression() = default;
  // Throws UsageError.
  static NodeExpression parse(std::string_view text);

  bool holds_for(const gang::NodeStatus& node) const;
  // As it was understood, in SQL's notation.
  std::string text() const;

 private:
  class Parser;
  enum class Kind : unsigned char { all, any, none, comparison };

  Kind kind_ = Kind::all;
  std::vector<NodeExpression> operands_;
  const NodeField* field_ = nullptr;
  std::string_view relation_;  // "<=" and the like.
  FieldValue value_;
};

}  // namespace psched::commands
