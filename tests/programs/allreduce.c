// allreduce ROUNDS MICROSECONDS: a tightly coupled job that checks its own answer. Each round is a
// fixed amount of arithmetic, which takes about that long on a 3 GHz CPU, closed by an allreduce.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// A step is a multiplication and an addition that depend on the step before: four cycles.
enum { kStepsPerMicrosecond = 750 };

// x -> scale * x + shift, modulo 2^64.
typedef struct {
  uint64_t scale;
  uint64_t shift;
} Affine;

static const Affine kStep = {6364136223846793005U, 1442695040888963407U};

static uint64_t apply(Affine map, uint64_t x) { return map.scale * x + map.shift; }

static Affine compose(Affine outer, Affine inner) {
  return (Affine){outer.scale * inner.scale, apply(outer, inner.shift)};
}

// All the steps of a round as one map, so that every rank can afford to check every sum.
static Affine shortcut(long steps) {
  Affine whole = {1, 0};
  for (Affine power = kStep; steps > 0; steps /= 2, power = compose(power, power)) {
    if (steps % 2 == 1) whole = compose(whole, power);
  }
  return whole;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    (void)fputs("usage: allreduce ROUNDS MICROSECONDS\n", stderr);
    return 2;
  }
  const long rounds = strtol(argv[1], NULL, 10);
  const long steps = strtol(argv[2], NULL, 10) * kStepsPerMicrosecond;
  const Affine round_map = shortcut(steps);
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  uint64_t sum = 1;
  for (long round = 0; round < rounds; ++round) {
    const uint64_t seed = sum + round;
    uint64_t mine = seed + rank;
    for (long step = 0; step < steps; ++step) mine = apply(kStep, mine);
    MPI_Allreduce(&mine, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);

    uint64_t expected = 0;
    for (int peer = 0; peer < size; ++peer) expected += apply(round_map, seed + peer);
    if (sum != expected) {
      (void)fprintf(stderr, "allreduce: rank %d got a wrong sum in round %ld\n", rank, round);
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
  }
  if (rank == 0) printf("allreduce ok: %d ranks\n", size);
  MPI_Finalize();
  return 0;
}
