// Owns every application's record. It keeps the launched list in order, and those parts of it that
// spare a decision from looking at the rest.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "gang/state/application.h"

namespace psched::gang {

using Applications = std::span<const Application* const>;

class ApplicationTable {
 public:
  using ByEnd = std::map<std::pair<Duration, Apid>, const Application*>;

  bool contains(Apid apid) const { return records_.contains(apid); }
  // These two throw if there is none. A record stays at its address until it is erased.
  const Application& find(Apid apid) const;
  const Application& find_launched(Apid apid) const;
  const Application* try_find_launched(Apid apid) const;

  Applications launched() const { return launched_; }  // By apid.
  // Without the deferred gangs.
  Applications active() const { return active_; }
  Applications displaced_or_prime() const { return displaced_or_prime_; }
  Applications growing_or_parked() const { return growing_or_parked_; }
  Applications with_gpus() const { return with_gpus_; }
  // The launched list, by when they are expected to end.
  const ByEnd& by_end() const { return by_end_; }
  unsigned malleable_launched() const { return malleable_; }

  // Throws if the apid is taken.
  Application& add(const Posting& posting);
  void mark_launched(Application& app);
  void erase(const Application& app);
  // After a change to a launched application.
  void relist(Application& app);
  void relist_end(Application& app);

  // Write access to one of this table's records, for whoever may change the table itself.
  Application& edit(const Application& app) { return const_cast<Application&>(app); }
  std::span<Application* const> edit_launched() { return launched_; }

 private:
  std::unordered_map<Apid, Application> records_;
  std::vector<Application*> launched_;
  std::vector<Application*> active_;
  std::vector<Application*> displaced_or_prime_;
  std::vector<Application*> growing_or_parked_;
  std::vector<Application*> with_gpus_;
  ByEnd by_end_;
  unsigned malleable_ = 0;
};

}  // namespace psched::gang
