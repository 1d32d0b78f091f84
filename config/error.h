// Failures that a person has to act on. The text names the thing, the cause and the way out, and
// has no program name and no full stop: whoever prints it adds the first.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace psched {

class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

// The command line is at fault, which changes the exit status.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Throws "<what we tried>: <errno's text>".
template <class... Args>
[[noreturn]] void throw_errno(fmt::format_string<Args...> tried, Args&&... args) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(),
                          fmt::format(tried, std::forward<Args>(args)...));
}

}  // namespace psched
