// aprun's own output. It never throws: a closed stderr must not cost an application its status.
#pragma once

#include <unistd.h>

#include <string>

#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "psched/launch/common/slurm_terms.h"

namespace psched::launch {

// Empty, unless this process stands for one of Slurm's programs.
inline std::string_view slurm_speaker;

inline void warn(std::string_view sentence) {
  const std::string line =
      slurm_speaker.empty() ? "aprun: " + std::string(sentence)
                            : std::string(slurm_speaker) + ": error: " + in_slurm_terms(sentence);
  kernel::write_all(STDERR_FILENO, printable(line) + "\n");
}

}  // namespace psched::launch
