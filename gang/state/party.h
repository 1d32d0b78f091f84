// Gangs that run in the same slice. A party refuses a gang that shares a CPU with one that it has,
// unless both are independent, so no policy can build an invalid one.
//
// Each runnable gang is a resident of one party, its home. It may also be a guest in others, where
// it fills CPUs that would be idle.
#pragma once

#include <optional>
#include <vector>

#include "gang/api/cpu_claims.h"
#include "gang/state/application_table.h"

namespace psched::gang {

struct PartyRules {
  // With a limit, it also refuses a second or later gang that would take its memory past that.
  std::optional<Bytes> memory_limit;
  // Otherwise even independent gangs take turns.
  bool shares_cpus = false;

  bool lets_share(const Application& app) const { return shares_cpus && app.independent; }
};

class Party {
 public:
  explicit Party(const PartyRules& rules) : rules_(rules) {}

  // These two return false if it refuses. It takes no resident after its first guest.
  bool add_resident(const Application& app);
  bool add_guest(const Application& app);

  Applications gangs() const { return gangs_; }  // Residents, then guests.
  Applications residents() const { return gangs().first(residents_); }
  const CpuClaims& claims() const { return claims_; }
  const CpuSet& cpus() const { return claims_.cpus(); }
  const CpuSet& resident_cpus() const { return has_guests() ? resident_cpus_ : cpus(); }
  // Whether some CPU has several of its gangs.
  bool overlapping() const { return claims_.overlapping(); }

 private:
  bool has_guests() const { return gangs_.size() > residents_; }
  bool has_room_for(const Application& app) const;
  void add(const Application& app);

  PartyRules rules_;
  std::vector<const Application*> gangs_;
  std::size_t residents_ = 0;
  CpuClaims claims_;
  CpuSet resident_cpus_;  // Saved when the first guest comes.
  Bytes memory_ = 0;
};

// The parties that take turns on one partition's CPUs.
using PartyList = std::vector<Party>;

}  // namespace psched::gang
