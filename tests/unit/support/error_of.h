// For tests of what a refusal says.
#pragma once

#include <string>

#include "config/error.h"

namespace psched {

// The text of the Error that `action` throws.
std::string error_of(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace psched
