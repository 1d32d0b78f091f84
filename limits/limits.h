// The limits that a job or a user can have, each with where it came from.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "config/fields.h"

namespace psched::limits {

// mppe and mppssp count MSPs and SSPs. The rest hold for each process: file size, CPU time,
// resident memory, virtual memory and core file size.
PSCHED_ENUM(Resource, mppe, mppssp, mppfile, pmppt, pmppmem, pmppvmem, core);

struct Limit {
  std::uint64_t value = 0;  // Processors, seconds or bytes.
  std::string source;       // "job 5.sdb"
  unsigned line = 0;        // In the limits file, if that is its source.

  bool operator==(const Limit&) const = default;
};

// A resource that is absent has no limit.
using Limits = std::map<Resource, Limit>;

// As PBS spells them: a bare size is in bytes, and a time is rounded to seconds.
std::uint64_t parse_amount(Resource resource, std::string_view text);
std::string format_amount(Resource resource, std::uint64_t amount);

// "pmppt=1m from job 5.sdb"
std::string describe(Resource resource, const Limit& limit);

// The lower of the two for each resource; `first`'s where they are equal.
Limits lesser(Limits first, const Limits& second);

}  // namespace psched::limits
