// relay: MPI ranks pass blocks round a ring, adding to each and checking every word, until they get
// SIGUSR1. Rank 0 prints "running", and at the end "relay ok: N ranks".
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

enum { kWords = 64 * 1024 };

static volatile sig_atomic_t asked;

static void on_signal(int number) { asked = number; }

int main(int argc, char** argv) {
  static long block[kWords];
  int rank = 0;
  int size = 0;
  (void)signal(SIGUSR1, on_signal);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (long at = 0; at < kWords; ++at) block[at] = at * size + rank;

  int stop = 0;
  for (long round = 1; !stop; ++round) {
    MPI_Sendrecv_replace(block, kWords, MPI_LONG, (rank + size - 1) % size, 0, (rank + 1) % size, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const long origin = (rank + round) % size;
    for (long at = 0; at < kWords; ++at) {
      if (++block[at] != at * size + origin + round) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (rank == 0 && round == 1 && (puts("running") < 0 || fflush(stdout) != 0)) return 1;
    int mine = asked;
    MPI_Allreduce(&mine, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("relay ok: %d ranks\n", size);
  MPI_Finalize();
  return 0;
}
