// aprun's own output. It never throws: a closed stderr must not cost an application its status.
#pragma once

#include <unistd.h>

#include <string>

#include "config/text.h"
#include "kernel_iface/descriptor.h"

namespace psched::launch {

inline void warn(std::string_view sentence) {
  kernel::write_all(STDERR_FILENO, "aprun: " + printable(sentence) + "\n");
}

}  // namespace psched::launch
