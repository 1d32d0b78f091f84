#include "kernel_iface/memory_control.h"

#include <fcntl.h>

#include <algorithm>

#include "kernel_iface/kernel_text.h"
#include "kernel_iface/usage.h"

namespace psched::kernel {

void MemoryControl::limit(Bytes most, bool kills_whole) const {
  group_.write("memory.max", std::to_string(most));
  group_.write("memory.oom.group", kills_whole ? "1" : "0");
  lock_in(true);
}

bool MemoryControl::killed_at_limit() const {
  return keyed_number(group_.read("memory.events"), "oom ") > 0 && lost_a_process();
}

bool MemoryControl::lost_a_process() const {
  return keyed_number(group_.read("memory.events"), "oom_kill ") > 0;
}

// memory.high and not memory.max, at which the kernel would kill. The scheduler stops them a little
// earlier, so this holds only those that grow faster than it looks.
void MemoryControl::leave_free(Bytes reserve, Bytes promised) const {
  const auto less = [](Bytes from, Bytes taken) { return from - std::min(from, taken); };
  const std::string counts = group_.read("memory.stat");
  const Bytes cache = keyed_number(counts, "active_file ") +
                      keyed_number(counts, "inactive_file ") +
                      keyed_number(counts, "slab_reclaimable ") / 2;
  const MachineMemory machine = MachineMemory::read();
  const Bytes obtainable = less(resident(), cache) + less(machine.total, machine.total_in_use());
  const Bytes slack = std::min(reserve / 2, machine.total / 64);
  const Bytes line = std::max(less(obtainable + slack, reserve),
                              std::min(promised + slack, less(obtainable, slack)));
  // Room for a shepherd, whatever outsiders have taken.
  const Bytes high = std::max(line, machine.total / 16);
  const Bytes before = leading_number(group_.read("memory.high"));
  if (less(high, before) + less(before, high) > machine.total / 256)
    group_.try_write("memory.high", std::to_string(high));
}

Descriptor MemoryControl::open_events() const { return group_.open("memory.events", O_RDONLY); }

// A tenth of two seconds, the shortest window that the kernel gives an ordinary user. It wants the
// terminating zero too.
Descriptor MemoryControl::open_pressure() const {
  using std::string_view_literals::operator""sv;
  Descriptor trigger(open(group_.child("memory.pressure").path().c_str(), O_RDWR | O_CLOEXEC));
  if (trigger && !write_all(trigger.get(), "some 200000 2000000\0"sv)) trigger.close();
  return trigger;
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
  return keyed_number(counts, "anon ") + keyed_number(counts, "shmem ") + only_in_swap();
}

Bytes MemoryControl::resident() const { return leading_number(group_.read("memory.current")); }

Bytes MemoryControl::swapped() const { return leading_number(group_.read("memory.swap.current")); }

Bytes MemoryControl::only_in_swap() const {
  const Bytes all = swapped();
  return all == 0 ? 0
                  : all - std::min(all, keyed_number(group_.read("memory.stat"), "swapcached "));
}

}  // namespace psched::kernel
