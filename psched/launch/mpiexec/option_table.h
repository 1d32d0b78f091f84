// The options of Open MPI's and MPICH's launchers, and what becomes of each.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "psched/launch/mpiexec/job.h"

namespace psched::mpiexec {

struct Option {
  enum Fate : unsigned char { honoured, needless, ignored, refused };

  Fate fate;
  std::string_view names;               // With blanks between them. Each may have one dash or two.
  std::string_view values;              // A word for each value that it takes.
  std::string_view text;                // What it does; or why it is needless, ignored or refused.
  void (*apply)(const Use&) = nullptr;  // Throws Error.
};

std::span<const Option> options();

std::string help_text(std::string_view command);

}  // namespace psched::mpiexec
