// heat SIZE STEPS: a malleable solver of the heat equation on a square plate, whose top edge is
// heated and cooled in turn. Each rank has a band of rows, and the bands are dealt out anew when
// the width changes. The checksum does not depend on the widths. SIGUSR1 makes it stop early.
//
//   mpicc heat.c -o heat $(pkg-config --cflags --libs psched-adapt-mpich)
//   aprun -n 1-8 ./heat 2000 100000
#include <inttypes.h>
#include <psched_adapt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { kStepsBetweenProbes = 10, kStepsInASeason = 500, kLargestSize = 40000 };

// All that a joining rank needs to know, apart from its rows.
typedef struct {
  long size;
  long steps;
  long step;
  uint64_t checksum;  // Of the plate at each probe so far.
} Progress;

typedef struct {
  int first;
  int count;
} Rows;

// Both grids have a row more at each end, for the neighbours' edges.
typedef struct {
  Rows rows;
  double* now;
  double* next;
} Band;

static volatile sig_atomic_t told_to_stop = 0;

static void on_sigusr1(int number) { told_to_stop = number; }

static void* zeroed(long count, size_t size) {
  void* memory = calloc(count, size);
  if (memory == NULL) abort();
  return memory;
}

// The first ranks get a row more, so only the last ones can be left without any.
static Rows rows_of(int rank, int width, long size) {
  const int each = (int)(size / width);
  const int extra = (int)(size % width);
  if (rank >= width) return (Rows){0, 0};
  return (Rows){rank * each + (rank < extra ? rank : extra), each + (rank < extra)};
}

static Band new_band(Rows rows, long size) {
  const long cells = (rows.count + 2L) * size;
  return (Band){rows, zeroed(cells, sizeof(double)), zeroed(cells, sizeof(double))};
}

static void free_band(Band band) {
  free(band.now);
  free(band.next);
}

// Where `theirs` lies in a band of `mine`, in cells.
static void overlap(Rows mine, Rows theirs, long size, int* count, int* offset) {
  const int first = mine.first > theirs.first ? mine.first : theirs.first;
  const int my_end = mine.first + mine.count;
  const int their_end = theirs.first + theirs.count;
  const int end = my_end < their_end ? my_end : their_end;
  *count = end > first ? (int)((end - first) * size) : 0;
  *offset = end > first ? (int)((first - mine.first + 1) * size) : 0;
}

static void redistribute(Progress* progress, Band* band, MPI_Comm both, int before, int after) {
  int rank = 0;
  int peers = 0;
  MPI_Comm_rank(both, &rank);
  MPI_Comm_size(both, &peers);
  MPI_Bcast(progress, sizeof *progress, MPI_BYTE, 0, both);
  const long size = progress->size;

  const Band fresh = new_band(rows_of(rank, after, size), size);
  int* sent = zeroed(4L * peers, sizeof(int));
  int* sent_at = sent + peers;
  int* got = sent_at + peers;
  int* got_at = got + peers;
  for (int peer = 0; peer < peers; ++peer) {
    overlap(band->rows, rows_of(peer, after, size), size, &sent[peer], &sent_at[peer]);
    overlap(fresh.rows, rows_of(peer, before, size), size, &got[peer], &got_at[peer]);
  }
  MPI_Alltoallv(band->now, sent, sent_at, MPI_DOUBLE, fresh.now, got, got_at, MPI_DOUBLE, both);
  free(sent);
  free_band(*band);
  *band = fresh;
  if (rank == 0) printf("heat: %d to %d ranks at step %ld\n", before, after, progress->step);
}

static void exchange_edges(const Band* band, int size, int rank) {
  const Rows rows = band->rows;
  const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int below = rows.first + rows.count < size ? rank + 1 : MPI_PROC_NULL;
  double* last = band->now + (long)rows.count * size;
  MPI_Sendrecv(band->now + size, size, MPI_DOUBLE, above, 0, last + size, size, MPI_DOUBLE, below,
               0, MPI_COMM_ADAPT, MPI_STATUS_IGNORE);
  MPI_Sendrecv(last, size, MPI_DOUBLE, below, 0, band->now, size, MPI_DOUBLE, above, 0,
               MPI_COMM_ADAPT, MPI_STATUS_IGNORE);
}

static void take_step(Band* band, const Progress* progress, int rank) {
  const long size = progress->size;
  if (band->rows.count == 0) return;
  exchange_edges(band, (int)size, rank);
  const double edge = progress->step / kStepsInASeason % 2 == 0 ? 100 : 10;
  for (long column = 0; rank == 0 && column < size; ++column) band->now[column] = edge;

  // The whole plate also gains a little heat, which keeps its values clear of slow denormals.
  const double warming = 1e-3;
  for (long row = 1; row <= band->rows.count; ++row) {
    const double* cell = band->now + row * size;
    for (long column = 1; column < size - 1; ++column) {
      const double around =
          cell[column - size] + cell[column + size] + cell[column - 1] + cell[column + 1];
      band->next[row * size + column] = 0.2 * (cell[column] + around) + warming;
    }
  }
  double* done = band->next;
  band->next = band->now;
  band->now = done;
}

// A sum of integers comes out the same in any order. Also agrees on whether to stop.
static void take_stock(Progress* progress, const Band* band) {
  const long size = progress->size;
  uint64_t mine[2] = {0, told_to_stop != 0};
  uint64_t all[2] = {0, 0};
  for (long at = 0; at < band->rows.count * size; ++at) {
    const union {
      double value;
      uint64_t bits;
    } cell = {band->now[size + at]};
    mine[0] += cell.bits * (2 * (band->rows.first * size + at) + 1);
  }
  MPI_Allreduce(mine, all, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_ADAPT);
  progress->checksum = progress->checksum * 31 + all[0];
  if (all[1] != 0) progress->steps = progress->step;
}

static void adapt_if_asked(Progress* progress, Band* band) {
  int pending = 0;
  int status = 0;
  while (MPI_Probe_adapt(&pending, &status), pending) {
    MPI_Comm both = MPI_COMM_NULL;
    int before = 0;
    int after = 0;
    MPI_Comm_adapt_begin(&both, &before, &after);
    redistribute(progress, band, both, before, after);
    MPI_Comm_adapt_commit();
  }
}

int main(int argc, char** argv) {
  Progress progress = {.size = argc == 3 ? strtol(argv[1], NULL, 10) : 0,
                       .steps = argc == 3 ? strtol(argv[2], NULL, 10) : 0};
  if (progress.size < 3 || progress.size > kLargestSize || progress.steps < 1) {
    (void)fprintf(stderr, "usage: heat SIZE STEPS, with a size from 3 to %d\n", kLargestSize);
    return 2;
  }
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_sigusr1, .sa_flags = SA_RESTART}, NULL);
  (void)setvbuf(stdout, NULL, _IOLBF, 0);

  int status = 0;
  int rank = 0;
  int width = 0;
  Rows rows = {0, 0};
  MPI_Init_adapt(&argc, &argv, &status);
  if (status == MPI_ADAPT_STATUS_NEW) {
    MPI_Comm_rank(MPI_COMM_ADAPT, &rank);
    MPI_Comm_size(MPI_COMM_ADAPT, &width);
    rows = rows_of(rank, width, progress.size);
    if (rank == 0) printf("heat: starting on %d ranks\n", width);
  }
  Band band = new_band(rows, progress.size);

  while (progress.step < progress.steps) {
    adapt_if_asked(&progress, &band);
    MPI_Comm_rank(MPI_COMM_ADAPT, &rank);
    do {
      take_step(&band, &progress, rank);
    } while (++progress.step % kStepsBetweenProbes != 0 && progress.step < progress.steps);
    take_stock(&progress, &band);
  }

  if (rank == 0) {
    printf("heat: checksum %016" PRIx64 " after %ld steps\n", progress.checksum, progress.step);
  }
  free_band(band);
  MPI_Finalize();
  return 0;
}
