// hello [-v]: prints "rank R of N"; with -v, also what the launcher told MPI about this process.
#include <mpi.h>
#include <stdio.h>

static int attribute(int key) {
  int* value = NULL;
  int is_set = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &is_set);
  return is_set ? *value : -1;
}

static int ranks_that_share_memory(void) {
  MPI_Comm host = MPI_COMM_NULL;
  int size = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &size);
  MPI_Comm_free(&host);
  return size;
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc > 1) {
    printf("rank %d of %d appnum %d universe %d local %d\n", rank, size, attribute(MPI_APPNUM),
           attribute(MPI_UNIVERSE_SIZE), ranks_that_share_memory());
  } else {
    printf("rank %d of %d\n", rank, size);
  }
  MPI_Finalize();
  return 0;
}
