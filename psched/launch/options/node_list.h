// The node lists of -L, -l and -E.
#pragma once

#include <string_view>

#include "psched/launch/options/command_line.h"

namespace psched::launch {

// "1,4-7,0x10,nid00020,nid000[30-32],bigiron". Cray's nidNNNNN are read as nids; other names are
// kept for whoever knows the machine. Throws Error.
NodeList parse_node_list(std::string_view text);

// Any number of such lists, separated by blanks or line ends.
NodeList parse_node_file(std::string_view content, std::string_view name);

}  // namespace psched::launch
