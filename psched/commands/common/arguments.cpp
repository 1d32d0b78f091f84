#include "psched/commands/common/arguments.h"

#include "config/error.h"
#include "config/spelling.h"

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

}  // namespace psched::commands
