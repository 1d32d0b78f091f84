// Runs CRIU, and finds in its log why it failed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/error.h"

namespace psched::criu {

class Criu {
 public:
  struct Failure : Error {
    using Error::Error;
  };
  struct Run {
    std::vector<std::string> arguments;
    std::function<void()> prepare = [] {};  // In the child, before it becomes CRIU.
    // Called once CRIU is loaded, for more options, as lines of its configuration file.
    std::function<std::string()> late_options;
    std::function<void()> meanwhile = [] {};  // Several times a second.
  };

  explicit Criu(std::string program) : program_(std::move(program)) {}

  // Returns its output. It is never interrupted: in mid-dump, that could wreck the application.
  std::string run(const Run& how) const;
  std::string version() const;
  // Throws if it does not work on this kernel.
  void check() const;

 private:
  std::string program_;
};

// CRIU's first complaints, in its own words.
std::string complaints_in(std::string_view log);

std::string kernel_release();

}  // namespace psched::criu
