#include "gang/state/memory_ledger.h"

#include <numeric>
#include <utility>

namespace psched::gang {

Bytes total_of(const MemoryUse& use) {
  Bytes total = 0;
  for (const auto& [numa, bytes] : use) total += bytes;
  return total;
}

MemoryUse less(MemoryUse from, const MemoryUse& taken) {
  for (auto& [numa, bytes] : from) {
    if (const auto found = taken.find(numa); found != taken.end()) {
      bytes = less(bytes, found->second);
    }
  }
  return from;
}

void add_to(MemoryUse& sum, const MemoryUse& more) {
  for (const auto& [numa, bytes] : more) sum[numa] += bytes;
}

void spread_over(const Places& places, Bytes bytes, MemoryUse& use) {
  for (const Place& place : places) use[place.numa] += bytes / places.size();
}

void deduct(MemoryRoom& room, const MemoryUse& use) {
  for (const auto& [numa, bytes] : use) room.pools[numa] = less(room.pools[numa], bytes);
  room.total = less(room.total, total_of(use));
}

MemoryRoom room_of(const MemoryUse& use, const Machine& machine) {
  MemoryRoom room{std::vector<Bytes>(machine.memory().size()), total_of(use)};
  for (const auto& [numa, bytes] : use) room.pools[numa] = bytes;
  return room;
}

MemoryLedger::MemoryLedger(const Machine& machine, const Site& site)
    : machine_(machine), site_(site) {
  by_holder_.fill(std::vector<Bytes>(machine.memory().size()));
  refresh();
}

void MemoryLedger::refresh() {
  const std::vector<Bytes>& physical = machine_.memory();
  std::vector<double> factors(physical.size(), site_.settings().memory_oversubscription);
  for (const Cpu cpu : machine_.cpus()) {
    factors[machine_.cell_of(cpu).pool] = site_.partition_of(cpu).memory_factor;
  }
  limits_.resize(physical.size());
  for (NumaId numa = 0; numa < physical.size(); ++numa) {
    limits_[numa] = static_cast<Bytes>(static_cast<double>(physical[numa]) * factors[numa]);
  }
  limit_ = less(std::reduce(limits_.begin(), limits_.end()), site_.system_memory());
  oversubscribed_ = limit_ > site_.summary().memory.total;
}

void MemoryLedger::add(Holder holder, const MemoryUse& use) {
  for (const auto& [numa, bytes] : use) by_numa(holder)[numa] += bytes;
  used_ += total_of(use);
}

void MemoryLedger::remove(Holder holder, const MemoryUse& use) {
  for (const auto& [numa, bytes] : use) by_numa(holder)[numa] -= bytes;
  used_ -= total_of(use);
}

void MemoryLedger::set_outside(const MemoryUse& use) {
  std::vector<Bytes>& outside = by_numa(Holder::outside);
  for (NumaId numa = 0; numa < outside.size(); ++numa) {
    const auto found = use.find(numa);
    used_ -= std::exchange(outside[numa], found == use.end() ? 0 : found->second);
    used_ += outside[numa];
  }
}

Bytes MemoryLedger::total(Holder holder) const {
  return std::reduce((*this)[holder].begin(), (*this)[holder].end());
}

MemoryRoom MemoryLedger::room(const MemoryUse& returned) const {
  MemoryRoom room{limits_, less(limit_ + total_of(returned), used_)};
  for (const auto& [numa, bytes] : returned) room.pools[numa] += bytes;
  for (NumaId numa = 0; numa < limits_.size(); ++numa) {
    for (const auto& holder : by_holder_) room.pools[numa] = less(room.pools[numa], holder[numa]);
    // Whatever the factor, a running gang is resident.
    room.pools[numa] = std::min(room.pools[numa], machine_.memory()[numa]);
  }
  return room;
}

MemoryRoom MemoryLedger::room_when_empty() const {
  MemoryUse all;
  for (NumaId numa = 0; numa < limits_.size(); ++numa) {
    all[numa] = (*this)[Holder::charged][numa] + (*this)[Holder::reserved][numa];
  }
  return room(all);
}

MemoryUse MemoryLedger::spill(const MemoryUse& wanted, const MemoryUse& returned) const {
  std::vector<Bytes> free = room(returned).pools;
  MemoryUse placed;
  const auto put = [&](NumaId numa, Bytes bytes) {
    const Bytes taken = std::min(bytes, free[numa]);
    free[numa] -= taken;
    if (taken > 0) placed[numa] += taken;
    return bytes - taken;
  };
  MemoryUse left = wanted;
  for (auto& [numa, bytes] : left) bytes = put(numa, bytes);
  for (auto& [numa, bytes] : left) {
    if (bytes == 0) continue;
    for (const NumaId near : machine_.pools_near(numa)) bytes = put(near, bytes);
    placed[numa] += bytes;
  }
  return placed;
}

}  // namespace psched::gang
