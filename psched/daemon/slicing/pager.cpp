#include "psched/daemon/slicing/pager.h"

#include <algorithm>

#include "kernel_iface/usage.h"

namespace psched::daemon {

void Pager::follow(std::vector<Member> members) {
  std::erase_if(members, [](const Member& member) { return !member.gang->team().memory(); });
  if (members == sent_) return;
  sent_ = members;
  worker_.post([this, members = std::move(members)] {
    members_ = members;
    lock_running();
    make_room();
  });
}

// The waiting ones are let go first: with everything locked, the kernel could only kill.
void Pager::lock_running() const {
  for (const bool locked : {false, true}) {
    for (const Member& member : members_) {
      if (member.locked == locked) member.gang->team().memory()->lock_in(locked);
    }
  }
}

// A step at a time, so that a switch never waits long for its locks.
void Pager::make_room() {
  constexpr Bytes kStep = 16 * kMiB;
  const Bytes wanted = shortfall();
  for (const Member& member : members_) {
    if (member.running || member.runs_next || (member.gang->running() && !member.parked)) continue;
    if (wanted == 0 && !member.parked) continue;
    const kernel::MemoryControl memory = *member.gang->team().memory();
    const Bytes before = memory.resident();
    memory.page_out(member.parked ? kStep : std::min(wanted, kStep));
    if (memory.resident() + kMiB <= before) return next_step_.after({}, [this] { make_room(); });
  }
}

Bytes Pager::shortfall() const {
  Bytes needed = 0;
  for (const Member& member : members_) {
    if (!member.running && !member.runs_next) continue;
    const kernel::MemoryControl memory = *member.gang->team().memory();
    needed += std::max(memory.swapped(), member.claim - std::min(member.claim, memory.resident()));
  }
  return needed == 0 ? 0 : needed - std::min(needed, kernel::memory_available());
}

}  // namespace psched::daemon
