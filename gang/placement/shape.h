// A shape is a posting worked out for this machine: where it may go, and in what layout. Postings
// that are alike share one, so a thousand of them cost one attempt at placing.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "gang/api/wait.h"
#include "gang/placement/layout.h"
#include "gang/topology/site.h"

namespace psched::gang {

// The most that a posting may ever use, where that is less than the machine.
struct Bounds {
  std::string name;
  CpuSet cpus;
  std::optional<MemoryRoom> memory;
};

// The ways in which admission tries a shape.
enum class Attempt : unsigned char { beside_earmarks, anywhere, preempting, earmarking };

struct Shape {
  // One for each partition that admits it and could hold it.
  struct Option {
    unsigned partition = 0;
    std::vector<Layout> layouts;   // By part.
    std::vector<CpuSet> eligible;  // By part.
    CpuSet cpus;                   // Their union, with the pinned ones.
  };

  // Throws if it could never be placed.
  Shape(const Machine& machine, const Site& site, const Posting& source,
        const std::optional<Bounds>& bounds = {});

  Posting posting;  // The first that had this shape.
  std::vector<Option> options;
  CpuSet pinned;
  CpuSet preferred;   // By its soft labels; empty if it has no preference.
  unsigned cpus = 0;  // At its least width, as is the memory.
  Bytes memory = 0;
  GpuIndexes gpus;  // Those that suit it.
  // Where it competes for an earmark: in its first partition, or, with a number past all those,
  // among the GPUs. So neither queue takes the other's one earmark.
  unsigned arena = 0;

  // Whether an attempt has found no room since room last came free; see State::room_epoch().
  bool failed(Attempt how, std::uint64_t epoch) const {
    return cache.failed_in.at(static_cast<std::size_t>(how)) == epoch;
  }
  void note_failure(Attempt how, std::uint64_t epoch) const {
    cache.failed_in.at(static_cast<std::size_t>(how)) = epoch;
  }

  // Why applications of this shape wait, as of one State::version().
  struct Explanation {
    std::uint64_t version = 0;
    Wait wait;
    bool has_room = false;  // As far as counting nodes can tell.
  };
  // Results that are kept only to spare working them out for each application that shares it.
  struct Cache {
    std::array<std::uint64_t, 4> failed_in{};  // By Attempt.
    Explanation explanation;
  };
  mutable Cache cache;
};

// Finds the shape that an earlier posting like this one has.
class ShapeCache {
 public:
  std::shared_ptr<const Shape> find(const Posting& posting) const;
  void keep(const std::shared_ptr<const Shape>& shape);
  void clear() { shapes_.clear(); }

 private:
  std::unordered_multimap<std::size_t, std::shared_ptr<const Shape>> shapes_;
  std::size_t sweep_at_ = 0;
};

}  // namespace psched::gang
