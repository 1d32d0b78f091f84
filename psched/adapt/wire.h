// What the library and aprun's shepherd say to each other, over a socket of packets for each PE.
//
// A program keeps the library that it was linked with, so the two may be of different releases.
// Each passes over a packet that is too short or of an unknown kind, and bytes beyond the fields
// that it knows. Add kinds and fields only at the end.
#pragma once

// In the PE's environment.
#define PSCHED_ADAPT_SOCKET "PSCHED_ADAPT_FD"
#define PSCHED_ADAPT_WIDTH "PSCHED_ADAPT_WIDTH"  // Of its MPI world, how many start at work.
#define PSCHED_ADAPT_SPAWN "PSCHED_ADAPT_SPAWN"  // Set if PEs start and exit instead of sleeping.

enum AdaptKind {
  // From rank 0.
  kAdaptReady,     // The program can be resized. It has opened `port`, if PEs are spawned.
  kAdaptBegun,     // The ranks at work are waiting for those that join.
  kAdaptDone,      // The new width is in use.
  kAdaptFinished,  // It is finalizing.
  // From a PE that is not at work.
  kAdaptAsleep,  // It has got through MPI_Init.
  // From the shepherd.
  kAdaptResize,  // To rank 0.
  kAdaptJoin,    // To a sleeper.
  kAdaptQuit,    // To a sleeper.
};

enum { kAdaptPortSize = 1024 };

struct AdaptMessage {
  int kind;  // An AdaptKind.
  int old_size;
  int new_size;
  char port[kAdaptPortSize];  // NOLINT(modernize-avoid-c-arrays): C reads this header too.
};
