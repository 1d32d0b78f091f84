// What the shepherd and its newly forked PEs tell aprun. Reports cross a pipe as they are: both
// ends are one program, and a write this small is atomic.
#pragma once

#include "config/units.h"
#include "kernel_iface/descriptor.h"

namespace psched::launch {

struct Report {
  // What `value` is.
  enum Kind : int {
    ready,          // Nothing. The shepherd has entered those of its cgroups that it can.
    started,        // The PE's pid. It is bound, and about to run its program.
    cannot_enter,   // Why it cannot change directory: an errno.
    cannot_run,     // Why exec failed: an errno.
    failed,         // Its wait status. Not sent for a PE that the shepherd has told to end.
    aborted,        // The code that it gave MPI_Abort.
    unfinalized,    // Whether it had called MPI_Init. It exited with 0, and others wait for it.
    adapted,        // How many PEs are at work.
    needs_scratch,  // Nothing. The application's scratch directory is about to be made.
    // These three come from psched_criu. Kinds are only ever added: images outlive upgrades.
    stopping,  // Whether the shepherd is about to be killed, and will come back from an image.
    restored,  // Nothing.
    ended,     // The wait status of a restored shepherd, which is not aprun's child.
  };

  Kind kind = ready;
  unsigned pe = 0;
  int value = 0;
  int others = 0;       // How many other PEs are ended because of this failure.
  Duration cpu_time{};  // Of a PE that failed, or of all since they were restored.
};

inline void send_report(int pipe, const Report& report) {
  kernel::write_all(pipe, {reinterpret_cast<const char*>(&report), sizeof report});
}

}  // namespace psched::launch
