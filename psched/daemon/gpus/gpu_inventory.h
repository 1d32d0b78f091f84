// The machine's GPUs: which there are, what was last seen on each, which are drained, and what an
// application is given of them. It keeps the scheduler's table in step.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/audit.h"
#include "psched/daemon/rpc/authority.h"
#include "psched/daemon/runtime/kernel.h"
#include "psched/daemon/runtime/setup.h"
#include "psched/daemon/storage/saved_state.h"
#include "psched/protocol/gpu_survey.h"

namespace psched::daemon {

class GpuInventory {
 public:
  struct Dependencies {
    const Setup& setup;
    const Settings& settings;
    const Loop& loop;
    const Kernel& kernel;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    SavedState& saved;
    gang::Scheduler& scheduler;
    AppTable& apps;
  };

  struct Entry {
    protocol::GpuDevice device;
    protocol::GpuReading reading;
    std::vector<protocol::GpuProcess> outsiders;
  };

  explicit GpuInventory(Dependencies dependencies);

  // By index. One that is lost stays, so that the others keep their numbers.
  const std::vector<Entry>& all() const { return entries_; }
  bool is_silent() const { return is_silent_; }
  gang::GpuState state_of(const Entry& entry) const;
  const gang::Drain* drain_of(const Entry& entry) const;
  std::vector<std::string> caveats() const;

  // As GpuDriver::TakeSurvey. Then come each GPU's outsiders, and then update_scheduler().
  void take(const protocol::GpuSurvey* survey);
  void set_outsiders(unsigned index, std::vector<protocol::GpuProcess> outsiders);
  void update_scheduler();

  // Works out what a new request asks for, by its batch job's GPUs. Throws if it may not have that.
  void settle(AppRecord& record, const protocol::Post& post, const Application* outer) const;
  // For an application that is to have these GPUs. grant() needs its apteam to have been planned.
  kernel::DeviceFilter filter_for(const AppRecord& record, const gang::GpuIds& ids) const;
  void grant(AppRecord& record, const gang::GpuIds& ids) const;
  // It has left the scheduler's lists, but may have its GPUs until it leaves the table.
  void note_ending(const AppRecord& record);

  void handle(const ClientPtr& client, const protocol::DrainGpus& request);

 private:
  const Entry& entry_of(const gang::GpuId& id) const;
  bool is_managed(const AppRecord& record) const;
  bool knows_every_node() const;
  void take_devices(const std::vector<protocol::GpuDevice>& devices);
  void drain_for_fault(const Entry& entry, const std::string& fault);
  gang::GpuIds ids_listed(std::string_view list) const;

  Dependencies deps_;
  std::vector<Entry> entries_;
  bool is_known_ = true;
  bool is_silent_ = false;
  std::string problem_;
  std::multimap<Apid, gang::GpuId> clearing_;
  // As the scheduler was last told.
  std::optional<std::vector<gang::Gpu>> told_{std::in_place};
  std::vector<gang::GpuState> told_states_;
};

}  // namespace psched::daemon
