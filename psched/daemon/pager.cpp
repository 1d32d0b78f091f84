#include "psched/daemon/pager.h"

#include <algorithm>

#include "kernel_iface/usage.h"

namespace psched::daemon {

void Pager::follow(std::vector<Tenant> tenants) {
  std::erase_if(tenants, [](const Tenant& tenant) { return !tenant.gang->team().memory(); });
  if (tenants == sent_) return;
  sent_ = tenants;
  worker_.post([this, tenants = std::move(tenants)] {
    tenants_ = tenants;
    lock_running();
    make_room();
  });
}

// The waiting ones are let go first: with everything locked, the kernel could only kill.
void Pager::lock_running() const {
  for (const bool running : {false, true}) {
    for (const Tenant& tenant : tenants_) {
      if (tenant.running == running) tenant.gang->team().memory()->lock_in(running);
    }
  }
}

// A step at a time, so that a switch never waits long for its locks.
void Pager::make_room() {
  constexpr Bytes kStep = 16 * kMiB;
  const Bytes wanted = shortfall();
  if (wanted == 0) return;
  for (const Tenant& tenant : tenants_) {
    if (tenant.running || tenant.runs_next || tenant.gang->running()) continue;
    const kernel::MemoryControl memory = *tenant.gang->team().memory();
    const Bytes before = memory.resident();
    memory.page_out(std::min(wanted, kStep));
    if (memory.resident() + kMiB <= before) return next_step_.after({}, [this] { make_room(); });
  }
}

Bytes Pager::shortfall() const {
  Bytes needed = 0;
  for (const Tenant& tenant : tenants_) {
    if (!tenant.running && !tenant.runs_next) continue;
    const kernel::MemoryControl memory = *tenant.gang->team().memory();
    needed += std::max(memory.swapped(), tenant.claim - std::min(tenant.claim, memory.resident()));
  }
  return needed == 0 ? 0 : needed - std::min(needed, kernel::memory_available());
}

}  // namespace psched::daemon
