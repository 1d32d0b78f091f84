// Publishes the status in the run directory, as often as that stays cheap.
#pragma once

#include "psched/daemon/status/status_file.h"
#include "psched/daemon/status/status_report.h"

namespace psched::daemon {

class StatusFiles final : public Publisher {
 public:
  StatusFiles(const protocol::RunDirectory& directory, const SpareDirectory& spare)
      : status_(directory.status(), spare), capacity_(directory.capacity(), spare) {}

  void publish(const StatusReport& report) override;
  Time next_allowed() const override { return next_allowed_; }

 private:
  StatusFile<gang::Snapshot> status_;
  StatusFile<gang::Capacity> capacity_;
  Time next_allowed_;
};

}  // namespace psched::daemon
