// GPUs as the scheduler sees them, and requests for them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/fields.h"
#include "config/id_set.h"
#include "config/units.h"

namespace psched::gang {

// A GPU's UUID. Each of its numbers may change at a boot.
using GpuId = std::string;
using GpuIds = std::vector<GpuId>;

struct GpuRequest {
  unsigned count = 1;  // Zero declines those that its job has.
  std::string type;    // Any part of their name.
  Bytes memory = 0;    // Its part of each; zero for the whole.

  bool operator==(const GpuRequest&) const = default;
  PSCHED_FIELDS(count, type, memory)
};

// "2 GPUs of type a100", "10 GB of a GPU"
std::string describe(const GpuRequest& request);
// Letter case, blanks, dashes and underscores do not count.
bool is_of_type(std::string_view name, std::string_view type);

// `clearing`: the processes of its last holder have yet to die. `outside`: a process computes on it
// that has not been given it. `unseen`: the driver does not say who uses it.
PSCHED_ENUM(GpuState, up, clearing, outside, unseen, drained);

struct Gpu {
  // Between two GPUs that have a fast link of their own, and between two of which nothing is known.
  static constexpr unsigned kLinked = 0;
  static constexpr unsigned kFarthest = 100;

  GpuId uuid;
  std::string name;
  std::string bus;           // Its PCI address, which a MIG instance shares with its siblings.
  Bytes memory = 0;          // Zero if that is unknown.
  bool is_divisible = true;  // Several processes can compute on it.
  bool can_be_parked = true;
  CpuSet near;
  std::map<std::string, unsigned> distances;  // By the other's bus.

  bool operator==(const Gpu&) const = default;
  PSCHED_FIELDS(uuid, name, bus, memory, is_divisible, can_be_parked, near, distances)
};

// Where the state of an application's GPU is. It is `away` in the host's memory.
PSCHED_ENUM(GpuParking, no, leaving, away, returning);

}  // namespace psched::gang
