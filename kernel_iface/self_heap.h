#pragma once

namespace psched::kernel {

// For a short-lived program that may build megabytes of small objects, where page faults would take
// longer than the work. One that stays small pays nothing.
void grow_heap_in_huge_pages();

}  // namespace psched::kernel
