// probe_cost: prints the microseconds that MPI_Probe_adapt takes with nothing pending, and those of
// an allreduce of one integer.
#include <psched_adapt.h>
#include <stdio.h>

enum { kCalls = 200000 };

int main(int argc, char** argv) {
  int status = 0;
  int pending = 0;
  int rank = 0;
  int sum = 0;
  MPI_Init_adapt(&argc, &argv, &status);
  MPI_Comm_rank(MPI_COMM_ADAPT, &rank);
  MPI_Barrier(MPI_COMM_ADAPT);

  const double start = MPI_Wtime();
  for (int call = 0; call < kCalls && !pending; ++call) MPI_Probe_adapt(&pending, &status);
  if (pending) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Barrier(MPI_COMM_ADAPT);
  const double probed = MPI_Wtime();
  for (int call = 0; call < kCalls; ++call) {
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_ADAPT);
  }
  const double each = 1e6 / (double)kCalls;
  if (rank == 0) printf("%f %f\n", (probed - start) * each, (MPI_Wtime() - probed) * each);
  MPI_Finalize();
  return 0;
}
