// Which of an application's CPUs its steps have. A step is part of the apteam and is granted
// nothing, so this only spreads steps out: it is not journalled, and losing it harms nobody.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/handlers/applicants.h"

namespace psched::daemon {

class StepTable {
 public:
  struct Offer {
    gang::Places places;
    bool shared = false;  // With other steps.
  };

  StepTable(const Kernel& kernel, const gang::Scheduler& scheduler, AppTable& apps);

  // The least used CPUs that suit it, out of those of the step or the application that `caller` is
  // in. None if it would not fit even alone.
  std::optional<Offer> find(const Application& outer, const Ancestry& caller,
                            const gang::Request& request);
  // They count as used for as long as the caller lives.
  void take(const Application& outer, const Ancestry& caller, const gang::Places& places);

 private:
  struct Entry {
    kernel::ProcessId aprun;
    std::optional<kernel::ProcessId> within;  // The aprun of the step that it is a step of.
    // Positions among the CPUs of the application's places. Unlike CPUs, they outlast a move.
    std::vector<std::size_t> slots;
  };
  using Entries = std::vector<Entry>;

  static const Entry* enclosing(const Entries& steps, const Ancestry& caller);

  const Kernel& kernel_;
  const gang::Scheduler& scheduler_;
  std::map<Apid, Entries> steps_;
};

}  // namespace psched::daemon
