#include "kernel_iface/self_heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "config/units.h"

namespace psched::kernel {

void grow_heap_in_huge_pages() {
  constexpr std::size_t kRoom = 16 * kMiB;
  constexpr std::size_t kSmall = 256 * kKiB;
  mallopt(M_MMAP_THRESHOLD, 2 * kRoom);
  mallopt(M_TRIM_THRESHOLD, 4 * kRoom);
  // Once freed, this is the top of the heap, from which later allocations come.
  const std::unique_ptr<char, decltype(&std::free)> room(
      static_cast<char*>(std::aligned_alloc(getpagesize(), kRoom)), std::free);
  if (room) madvise(room.get() + kSmall, kRoom - kSmall, MADV_HUGEPAGE);
}

}  // namespace psched::kernel
