// The CPU slots and the memory that applications and reservations take. It keeps the machine's
// totals equal to the sum of their records, and counts what an application takes from a reservation
// only once.
#pragma once

#include <map>

#include "gang/state/application.h"
#include "gang/state/cpu_ledger.h"
#include "gang/state/memory_ledger.h"

namespace psched::gang {

// Slots and memory that only the postings which name this reservation may use.
struct ReservationRecord {
  CpuUse cpu_use;
  MemoryUse memory;
  bool limits_memory = false;  // It was made with a size, which its applications must share.
  // What its applications have of it.
  CpuSet used_cpus;
  MemoryUse used_memory;
  unsigned applications = 0;  // Posted or launched.

  MemoryUse unused_memory() const;
};

class ResourceLedger {
 public:
  ResourceLedger(const Machine& machine, const Site& site)
      : machine_(machine), site_(site), cpus_(machine, site), memory_(machine, site) {}

  const CpuLedger& cpus() const { return cpus_; }
  const MemoryLedger& memory() const { return memory_; }
  const std::map<ResId, ReservationRecord>& reservations() const { return reservations_; }
  // Throws if there is none.
  const ReservationRecord& reservation(ResId id) const;

  // After the oversubscription factors have changed.
  void refresh();
  void set_outside(const std::map<Cpu, double>& cpus) { cpus_.set_outside(cpus); }
  void set_outside(const MemoryUse& memory, Bytes usable_swap);

  void add_reservation(ResId id, const Request& request, const Places& places);
  // Throws if it still has applications.
  void remove_reservation(ResId id);

  // An application is added when it is posted, and takes nothing until the first update().
  void add(const Application& app);
  void remove(Application& app);
  // Works out on which NUMA nodes its memory will lie, after its places have changed.
  void expect_memory(Application& app) const;
  // Counts a launched application's CPUs and memory anew from its record.
  void update(Application& app);
  void update_memory(Application& app);

 private:
  ReservationRecord* reservation_of(const Application& app);
  void set_cpu_use(Application& app, CpuUse use);
  void set_charge(Application& app, MemoryUse charge);

  const Machine& machine_;
  const Site& site_;
  CpuLedger cpus_;
  MemoryLedger memory_;
  std::map<ResId, ReservationRecord> reservations_;
};

}  // namespace psched::gang
