#include "psched/protocol/job_records.h"

#include <fmt/format.h>

#include "config/spelling.h"

namespace psched::protocol {

std::string advice_on_claim(Bytes claimed, Bytes peak) {
  if (peak == 0 || claimed < 4 * peak || claimed < peak + 256 * kMiB) return "";
  return fmt::format("it asked for {} of memory and used {}; asking for less lets more run at once",
                     describe_size(claimed), describe_size(peak));
}

}  // namespace psched::protocol
