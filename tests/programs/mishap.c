// mishap abort|exit|hang CODE: the last rank does that, while the others wait for it in MPI.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int code = (int)strtol(argv[2], NULL, 10);
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == size - 1) {
    puts("ready");
    (void)fflush(stdout);
    if (strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, code);
    if (strcmp(argv[1], "exit") == 0) _exit(code);
    pause();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
