#include "psched/daemon/gpus/gpu_transfers.h"

#include <utility>

#include "psched/daemon/apps/confinement.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

using protocol::TransferOutcome;

// For the measurements that were taken while its memory was larger to have come in.
constexpr Duration kTimeToMeasure = std::chrono::seconds(1);

void tell_of_parking(const Application& app, const std::string& text) {
  log::info("application {} {}", app.apid(), text);
  // A job's output is its own, and nobody is watching it.
  if (!app.record.task)
    app.tell(protocol::Notice{fmt::format("application {} {}", app.apid(), text)});
}

}  // namespace

GpuTransfers::GpuTransfers(Dependencies dependencies) : deps_(dependencies) {
  deps_.apps.on_removal([this](Apid apid) { settling_.erase(apid); });
}

void GpuTransfers::begin(Application& app, const gang::TransferGpu& order) {
  if (order.to_host) return park(app, order.bytes);
  if (const auto since = std::exchange(app.record.parked_gpu.value().away_since, std::nullopt))
    app.record.time_without_gpu += deps_.loop.now() - *since;
  transfer(app, false, &GpuTransfers::take_returned);
}

void GpuTransfers::park(Application& app, Bytes bytes) {
  const GpuUse::OnGpu seen = deps_.use.seen_of(app.apid(), app.record.gpu_ids().at(0));
  // What cannot be measured cannot be admitted.
  if (app.state() != State::running || seen.has_unnamed || !seen.memory)
    return end(app.apid(), false);
  app.record.parked_gpu = {seen.processes, bytes, *seen.memory};
  if (!deps_.apps.save(app)) return settle(app, false);
  limit_memory(app, [this, apid = app.apid()] {
    if (const Application* same = deps_.apps.find_sliced(apid))
      transfer(*same, true, &GpuTransfers::take_parked);
  });
}

void GpuTransfers::transfer(const Application& app, bool to_host,
                            void (GpuTransfers::*then)(Application&, const Result&)) {
  std::vector<int> pids;
  for (const kernel::ProcessId process : app.record.parked_gpu.value().processes) {
    const auto stat = deps_.kernel.stat(process.pid);
    if (stat && stat->id == process) pids.push_back(process.pid);
  }
  deps_.driver->transfer(app.apid(), to_host, pids,
                         [=, this, apid = app.apid()](const Result& result) {
                           Application* same = deps_.apps.find_sliced(apid);
                           if (same == nullptr) return;
                           if (result && result->outcome == TransferOutcome::ruined)
                             return deps_.lifecycle.fail(
                                 apid, "the state of its GPU was lost in parking: " + result->why);
                           (this->*then)(*same, result);
                         });
}

void GpuTransfers::take_parked(Application& app, const Result& result) {
  if (!result) return transfer(app, false, &GpuTransfers::take_rescued);
  if (result->outcome == TransferOutcome::undone) {
    tell_of_parking(app, "is not parked, and keeps its GPU: " + result->why);
    return settle(app, false);
  }
  app.record.parked_gpu.value().away_since = deps_.loop.now();
  deps_.apps.save(app);
  tell_of_parking(app, "is parked, and lends its GPU to a short one");
  end(app.apid(), true);
}

// After a park() that was cut short. If this fails too, it counts as parked, and is tried again.
void GpuTransfers::take_rescued(Application& app, const Result& result) {
  result && result->outcome == TransferOutcome::done ? settle(app, false) : end(app.apid(), true);
}

void GpuTransfers::take_returned(Application& app, const Result& result) {
  if (result && result->outcome == TransferOutcome::done) {
    tell_of_parking(app, "has its GPU back");
    return settle(app, true);
  }
  log::warning("application {} stays parked for now: {}", app.apid(),
               result ? result->why : "psched_gpus was killed");
  app.record.parked_gpu.value().away_since = deps_.loop.now();
  end(app.apid(), false);
}

// The state is on its GPU, and its limits become its own again.
void GpuTransfers::settle(Application& app, bool succeeded) {
  Timer& timer = settling_.try_emplace(app.apid(), deps_.loop).first->second;
  timer.after(kTimeToMeasure, [this, &app, succeeded] {
    if (!is_sliced(app.state())) return;
    app.record.parked_gpu.reset();
    deps_.apps.save(app);
    limit_memory(app, [] {});
    end(app.apid(), succeeded);
  });
}

void GpuTransfers::limit_memory(const Application& app, Task then) {
  deps_.kernel.limit_memory(app.gang->shared_team(), confinement_of(app, deps_.setup.hardware),
                            std::move(then));
}

void GpuTransfers::end(Apid apid, bool succeeded) {
  deps_.scheduler.end_gpu_transfer(apid, succeeded);
  deps_.changes.note();
}

}  // namespace psched::daemon
