// A posting worked out for this machine: where it may go, and in what layout. Postings that are
// alike share one, so a thousand of them cost one attempt at placing.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "gang/placement/layout.h"
#include "gang/topology/site.h"

namespace psched::gang {

// The most that a posting may ever use, where that is less than the machine.
struct Bounds {
  std::string name;
  CpuSet cpus;
  std::optional<MemoryRoom> memory;
};

// The ways in which the posted list tries a shape.
enum class Attempt : unsigned char { beside_claims, anywhere, preempting, claiming };

struct Shape {
  // One for each partition that admits it and could hold it.
  struct Option {
    unsigned partition = 0;
    std::vector<Layout> layouts;   // By part.
    std::vector<CpuSet> eligible;  // By part.
    CpuSet cpus;                   // Their union, with the pinned ones.
  };

  // Throws if it could never be placed.
  Shape(const Machine& machine, const Site& site, const Posting& posting,
        const std::optional<Bounds>& bounds = {});

  Posting like;  // The first posting that had this shape.
  std::vector<Option> options;
  CpuSet pinned;
  CpuSet preferred;   // By its soft labels; empty if it has no preference.
  unsigned cpus = 0;  // At its least width, as is the memory.
  Bytes memory = 0;

  // What the posted list remembers of it; each number is the round in which that was so.
  struct Memo {
    std::array<std::uint64_t, 4> failed{};  // By Attempt.
    std::uint64_t explained = 0;
    std::string reason;
    bool has_room = false;  // As far as its reason can tell.
  };
  mutable Memo memo;
};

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
