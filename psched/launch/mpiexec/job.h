// What an mpiexec line asks for, whichever MPI's spelling it uses.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/spelling.h"
#include "psched/launch/mpiexec/translation.h"

namespace psched::mpiexec {

inline unsigned parse_count(std::string_view text) {
  return static_cast<unsigned>(parse_integer(text, 1, 1 << 24));
}

struct Placement {
  std::optional<unsigned> depth;
  std::optional<unsigned> per_numa;
  std::optional<unsigned> threads_per_core;
  std::string binding;       // A value for aprun's -cc.
  bool needs_count = false;  // The line leaves the count to the machine's shape.
};

// What stands between two colons.
struct Program {
  std::optional<unsigned> count;
  Placement placement;
  std::string directory;
  std::vector<std::string> environment;  // NAME=value
  std::vector<std::string> argv;
};

struct Job {
  std::vector<Program> programs;
  std::vector<std::string> environment;  // NAME=value, for every program.
  std::vector<std::string> flags;        // aprun's own, for the whole application.
  std::vector<unsigned> cpus;
  std::optional<unsigned> per_host;
  std::optional<unsigned> timeout;  // In seconds; zero is none.
  unsigned slots = 0;               // What the lists of hosts offer.
  // Of the Slurm job that it is in, if any.
  std::optional<unsigned> granted_tasks;
  unsigned granted_cpus = 0;
  bool oversubscribe = false;
  bool threads_are_cpus = false;
  std::vector<std::string> warnings;
  bool no_input = false;
  bool merges_errors = false;
  bool help = false;
  bool version = false;
};

// An option as it was typed, and the job that it is to change.
struct Use {
  Job& job;
  const Surroundings& around;
  std::string_view name;
  std::string_view value;
  std::string_view second_value;

  Program& program() const { return job.programs.back(); }

  // `sentence` goes on from the option's name.
  void warn(std::string_view sentence) const {
    std::string warning = fmt::format("{} {}", name, sentence);
    if (std::ranges::count(job.warnings, warning) == 0) job.warnings.push_back(std::move(warning));
  }
};

}  // namespace psched::mpiexec
