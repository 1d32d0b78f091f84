// Owns every application's record. It keeps the launched list in order, and the counts that follow
// from that list.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "gang/state/application.h"

namespace psched::gang {

using Applications = std::span<const Application* const>;

class ApplicationTable {
 public:
  bool contains(Apid apid) const { return records_.contains(apid); }
  // These two throw if there is none. A record stays at its address until it is erased.
  const Application& find(Apid apid) const;
  const Application& find_launched(Apid apid) const;

  Applications launched() const { return launched_; }  // By apid.
  const UserTotals& user(UserId uid) const;
  unsigned accelerated_launched() const { return accelerated_; }
  unsigned malleable_launched() const { return malleable_; }

  // Throws if the apid is taken.
  Application& add(const Posting& posting);
  void mark_launched(Application& app);
  void erase(const Application& app);
  void set_share(UserId uid, double share) { users_[uid].share = share; }

  // Write access to one of this table's records, for whoever may change the table itself.
  Application& edit(const Application& app) { return const_cast<Application&>(app); }
  std::span<Application* const> edit_launched() { return launched_; }

 private:
  void count_launched(const Application& app, int sign);

  std::unordered_map<Apid, Application> records_;
  std::vector<Application*> launched_;
  std::unordered_map<UserId, UserTotals> users_;
  unsigned accelerated_ = 0;
  unsigned malleable_ = 0;
};

}  // namespace psched::gang
