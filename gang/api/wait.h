// Why an application is posted.
#pragma once

#include <string>

namespace psched::gang {

struct Wait {
  std::string cause;   // As apstat has always put it.
  std::string advice;  // The same for its owner, with what would help; empty if that says it all.
  std::string tally;   // ALPS's count of the nodes, if they are the cause.

  std::string reason() const { return tally.empty() ? cause : cause + " (" + tally + ")"; }
  const std::string& sentence() const { return advice.empty() ? cause : advice; }
};

}  // namespace psched::gang
