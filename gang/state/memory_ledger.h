// What is charged to each NUMA node's memory. What is kept for the system comes off the total, not
// off any one node, because the kernel takes it wherever it finds it.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "gang/topology/site.h"

namespace psched::gang {

Bytes total_of(const MemoryUse& use);
// Neither goes below zero.
inline Bytes less(Bytes from, Bytes taken) { return from - std::min(from, taken); }
MemoryUse less(MemoryUse from, const MemoryUse& taken);
void add_to(MemoryUse& sum, const MemoryUse& more);
// Adds an equal part of `bytes` for each place.
void spread_over(const Places& places, Bytes bytes, MemoryUse& use);
void deduct(MemoryRoom& room, const MemoryUse& use);
// Exactly that much, on those nodes.
MemoryRoom room_of(const MemoryUse& use, const Machine& machine);

class MemoryLedger {
 public:
  // Taken by applications, by the unused parts of reservations, and by processes outside psched.
  enum class Holder : unsigned char { charged, reserved, outside };

  MemoryLedger(const Machine& machine, const Site& site);

  void add(Holder holder, const MemoryUse& use);
  void remove(Holder holder, const MemoryUse& use);
  void set_outside(const MemoryUse& use);
  void set_swap(Bytes usable) { swap_ = std::min(usable, machine_.swap()); }
  // After the factors have changed.
  void refresh();

  const std::vector<Bytes>& operator[](Holder holder) const {
    return by_holder_.at(static_cast<std::size_t>(holder));
  }
  // What one more application may take, if `returned` were given back first.
  MemoryRoom room(const MemoryUse& returned = {}) const;
  // The same once every application and reservation has gone.
  MemoryRoom room_when_empty() const;
  Bytes limit() const { return limit_; }
  Bytes used() const { return used_; }
  Bytes total(Holder holder) const;
  // The swap that applications may have, beyond what a factor above 1 has promised them.
  Bytes swap() const { return less(swap_, less(limit_, site_.summary().memory.total)); }
  // By how much the holders together exceed the limit.
  Bytes shortfall() const { return less(used_, limit_); }
  bool oversubscribed() const { return oversubscribed_; }
  // Moves what a node cannot hold to the nearest ones that can, as the kernel will.
  MemoryUse spill(const MemoryUse& wanted, const MemoryUse& returned) const;

 private:
  std::vector<Bytes>& by_numa(Holder holder) {
    return by_holder_.at(static_cast<std::size_t>(holder));
  }

  const Machine& machine_;
  const Site& site_;
  std::array<std::vector<Bytes>, 3> by_holder_;
  std::vector<Bytes> limits_;
  Bytes limit_ = 0;
  Bytes used_ = 0;
  Bytes swap_ = machine_.swap();
  bool oversubscribed_ = false;
};

}  // namespace psched::gang
