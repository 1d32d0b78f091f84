// Malleable MPI programs: ones that psched may grow and shrink while they run (aprun -n 1-8).
//
//   MPI_Init_adapt(&argc, &argv, &status);
//   if (status == MPI_ADAPT_STATUS_NEW) set_up();
//   for (;;) {
//     while (MPI_Probe_adapt(&pending, &status), pending) {
//       MPI_Comm_adapt_begin(&both, &old_size, &new_size);
//       redistribute(both, old_size, new_size);
//       MPI_Comm_adapt_commit();
//     }
//     if (!step(MPI_COMM_ADAPT)) break;
//   }
//   MPI_Finalize();
//
// A process keeps its rank: ranks join and leave at the top, and rank 0 always stays. All calls
// are for one thread, and return an MPI error code. Under any other launcher the width is fixed.
#ifndef PSCHED_ADAPT_H
#define PSCHED_ADAPT_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): these follow MPI's own.

enum {
  MPI_ADAPT_STATUS_NEW,      // It is one of those that the program starts with.
  MPI_ADAPT_STATUS_JOINING,  // It has no part of the work yet, and gets one in this adaptation.
  MPI_ADAPT_STATUS_STAYING,
  MPI_ADAPT_STATUS_LEAVING,  // It must hand over all that it has.
};

// Takes the place of MPI_COMM_WORLD: the ranks that are at work. Each commit frees it and makes a
// new one, so keep no copy. It is MPI_COMM_NULL for a joining rank until its commit.
#define MPI_COMM_ADAPT (MPI_Comm_adapt_world())
MPI_Comm MPI_Comm_adapt_world(void);

// Calls MPI_Init, unless the program has already. A rank that is not needed yet sleeps here until
// it is; if the program ends first, it finalizes and exits with 0 without returning.
int MPI_Init_adapt(int* argc, char*** argv, int* status);

// Collective over MPI_COMM_ADAPT, at the cost of one broadcast. If `pending`, every rank must go on
// to begin and commit. For a joining rank it is local, and always pending.
int MPI_Probe_adapt(int* pending, int* status);

// `both` holds the old ranks and the new, each under its own number, until the commit.
int MPI_Comm_adapt_begin(MPI_Comm* both, int* old_size, int* new_size);

// A leaving rank sleeps here, or exits. If it is needed again it returns as a joining one, which is
// why a commit must be followed by a probe.
int MPI_Comm_adapt_commit(void);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif
