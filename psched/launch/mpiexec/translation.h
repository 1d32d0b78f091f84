// Turns the command line of Open MPI's or MPICH's launcher into aprun's. It is pure: what it needs
// of the outside comes in as Surroundings.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace psched::mpiexec {

struct Surroundings {
  std::function<const char*(const char* name)> getenv;
  std::function<std::string(const std::string& path)> read_file;  // Throws if it cannot.
  std::string host;
};

struct Translation {
  std::vector<std::string> words;     // aprun's arguments.
  std::vector<std::string> warnings;  // Each names an option that is not honoured, or not in full.
  bool merges_errors = false;
  bool no_input = false;  // aprun is to read /dev/null.
  // With either of these, the rest is empty.
  bool help = false;
  bool version = false;
};

// `words` are the arguments after the launcher's name. Throws UsageError.
Translation translate(const std::vector<std::string>& words, const Surroundings& around);

}  // namespace psched::mpiexec
