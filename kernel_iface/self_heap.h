// Transparent huge pages for the heap of a short-lived program.
#pragma once

namespace psched::kernel {

// For a program that may build megabytes of small objects and then exit, so that page faults are
// much of its cost. One that stays small pays nothing. With 5,000 applications posted, it takes
// apstat from 1,200 faults and 7.0 ms of CPU time to about 400 and 5.1 ms.
void grow_heap_in_huge_pages();

}  // namespace psched::kernel
