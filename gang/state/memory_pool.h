// The machine's memory, or a pool's limit on it. The rules for memory treat the two alike.
#pragma once

#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

class MemoryPool {
 public:
  // `pool` has a limit on memory, or is null for the machine.
  MemoryPool(const State& state, const Pool* pool) : state_(&state), pool_(pool) {}
  // In both, the machine comes last.
  static std::vector<MemoryPool> all(const State& state);
  static std::vector<MemoryPool> of(const State& state, const Application& app);

  const Pool* pool() const { return pool_; }
  bool contains(const Application& app) const;

  Bytes limit() const;
  Bytes free() const { return less(limit(), used()); }
  Bytes shortfall() const { return less(used(), limit()); }
  // Less than this is not worth waiting for.
  Bytes step() const { return limit() / 64; }
  // What will be free once those at work have ended, as far as that is up to `wanted`.
  Bytes attainable(Bytes wanted) const;

 private:
  Bytes used() const;

  const State* state_;
  const Pool* pool_;
};

// What an application could take now, within all its pools.
Bytes free_memory_for(const State& state, const Application& app);

}  // namespace psched::gang
