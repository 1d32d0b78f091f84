// The arguments that several commands take. Both parsers throw Error.
#pragma once

#include <string_view>

#include "config/id_set.h"
#include "config/units.h"

namespace psched::commands {

Apid parse_apid(std::string_view text);
// As parse_ids(), but an empty list is an error.
NodeSet parse_nodes(std::string_view text);

}  // namespace psched::commands
