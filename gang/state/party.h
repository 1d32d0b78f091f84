// Gangs that run in the same slice. A party refuses a gang that shares a CPU with one that it has,
// so no policy can build an invalid one.
//
// Each runnable gang is a resident of one party, its home. It may also be a guest in others, where
// it fills CPUs that would be idle.
#pragma once

#include <optional>
#include <vector>

#include "gang/state/application_table.h"

namespace psched::gang {

class Party {
 public:
  // With a limit, it also refuses a second or later gang that would take its memory past that.
  explicit Party(std::optional<Bytes> memory_limit) : memory_limit_(memory_limit) {}

  // These two return false if it refuses. It takes no resident after its first guest.
  bool add_resident(const Application& app);
  bool add_guest(const Application& app);

  Applications gangs() const { return gangs_; }  // Residents, then guests.
  Applications residents() const { return gangs().first(residents_); }
  const CpuSet& cpus() const { return cpus_; }
  const CpuSet& resident_cpus() const { return has_guests() ? resident_cpus_ : cpus_; }

 private:
  bool has_guests() const { return gangs_.size() > residents_; }
  bool has_room_for(const Application& app) const;
  void add(const Application& app);

  std::vector<const Application*> gangs_;
  std::size_t residents_ = 0;
  CpuSet cpus_;
  CpuSet resident_cpus_;  // Saved when the first guest comes.
  std::optional<Bytes> memory_limit_;
  Bytes memory_ = 0;
};

// The parties that take turns on one partition's CPUs.
using PartyList = std::vector<Party>;

}  // namespace psched::gang
