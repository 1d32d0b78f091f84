// What apguard does between one daemon and the next; see psched/daemon/recovery/guardian.cpp.
#pragma once

#include <list>

#include "fake_kernel.h"
#include "fakes.h"

namespace psched::daemon::simulation {

class Guardian {
 public:
  // Thaws what the journal does not show as suspended.
  Guardian(FakeKernel& kernel, FakeStorage& storage);

  // Clears up after the applications that have ended, and follows Ctrl-Z and fg.
  void look(WallTime now);

 private:
  void apply_suspension(const AppRecord& record);
  void destroy(const kernel::ApteamRecord& team);
  bool is_over(const AppRecord& record) const;

  FakeKernel& kernel_;
  FakeStorage& storage_;
  std::list<AppRecord> guarded_;
};

}  // namespace psched::daemon::simulation
