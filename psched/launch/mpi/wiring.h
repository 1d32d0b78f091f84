// What connects one PE to the shepherd's services. Each port adds its part before the fork.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "kernel_iface/descriptor.h"

namespace psched::launch {

struct Wiring {
  std::vector<std::pair<std::string, std::string>> variables;
  // Each is left open in the PE, with its number in the named variable.
  std::vector<std::pair<std::string, kernel::Descriptor>> sockets;
};

}  // namespace psched::launch
