// Why an application is posted.
#pragma once

#include <optional>
#include <string>

#include "gang/resources/resource.h"

namespace psched::gang {

struct Wait {
  std::string cause;   // As apstat has always put it.
  std::string advice;  // The same for its owner, with what would help; empty if that says it all.
  std::string tally;   // ALPS's count of the nodes, if they are the cause.
  std::optional<Resource> lacks;  // In one of its pools, if that is the cause.
  std::string estimate;           // With a semicolon before it, if there is one.

  std::string reason() const {
    return (tally.empty() ? cause : cause + " (" + tally + ")") + estimate;
  }
  std::string sentence() const { return (advice.empty() ? cause : advice) + estimate; }
};

}  // namespace psched::gang
