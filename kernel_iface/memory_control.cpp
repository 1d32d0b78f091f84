#include "kernel_iface/memory_control.h"

#include "kernel_iface/kernel_text.h"

namespace psched::kernel {

void MemoryControl::limit(Bytes most, bool kills_whole) const {
  group_.write("memory.max", std::to_string(most));
  group_.write("memory.oom.group", kills_whole ? "1" : "0");
  lock_in(true);
}

bool MemoryControl::killed_at_limit() const {
  const std::string events = group_.read("memory.events");
  return keyed_number(events, "oom ") > 0 && keyed_number(events, "oom_kill ") > 0;
}

// A kernel without swap accounting has no such file, and nothing to lock against.
void MemoryControl::lock_in(bool locked) const {
  group_.try_write("memory.swap.max", locked ? "0" : "max");
}

// EAGAIN only says that it fell short; the kernel's own reclaim does the rest on demand.
void MemoryControl::page_out(Bytes amount) const {
  group_.try_write("memory.reclaim", std::to_string(amount));
}

Bytes MemoryControl::held() const {
  const std::string counts = group_.read("memory.stat");
  const Bytes in_swap = swapped();
  return keyed_number(counts, "anon ") + keyed_number(counts, "shmem ") + in_swap -
         std::min(in_swap, keyed_number(counts, "swapcached "));
}

Bytes MemoryControl::resident() const { return leading_number(group_.read("memory.current")); }

Bytes MemoryControl::swapped() const { return leading_number(group_.read("memory.swap.current")); }

}  // namespace psched::kernel
