#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include "psched_adapt.h"
#include "wire.h"

_Static_assert(MPI_MAX_PORT_NAME <= kAdaptPortSize, "a port's name must fit in a message");

#define TRY(call)                           \
  do {                                      \
    const int error = (call);               \
    if (error != MPI_SUCCESS) return error; \
  } while (0)

// A system call at every probe would cost as much as the broadcast.
static const double kSecondsBetweenLooks = 100e-6;

typedef enum { kUninitialized, kWorking, kPending, kAdapting } Phase;

static struct {
  Phase phase;
  int socket;  // To the shepherd; -1 if the width is fixed.
  bool spawns;
  MPI_Comm started;  // A private copy of MPI_COMM_WORLD.
  MPI_Comm working;
  MPI_Comm both;
  bool is_root;
  double next_look;
  // The adaptation that is pending or under way, and rank 0's port.
  struct AdaptMessage change;
} self;

static int number_in(const char* variable, int otherwise) {
  const char* text = getenv(variable);
  return text != NULL ? (int)strtol(text, NULL, 10) : otherwise;
}

// Not MPI_Wtime, whose clock may be set back.
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int refuse(const char* why) {
  (void)fprintf(stderr, "psched_adapt: %s\n", why);
  if (self.phase != kUninitialized) MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
  return MPI_ERR_OTHER;
}

static void tell_shepherd(enum AdaptKind kind) {
  if (self.socket < 0) return;
  self.change.kind = kind;
  while (send(self.socket, &self.change, sizeof self.change, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

// A call of the first `size` ranks of `parent` alone, so that sleepers need not take part.
static int first_ranks(MPI_Comm parent, int size, MPI_Comm* made) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group first = MPI_GROUP_NULL;
  int range[1][3] = {{0, size - 1, 1}};
  TRY(MPI_Comm_group(parent, &all));
  TRY(MPI_Group_range_incl(all, 1, range, &first));
  TRY(MPI_Comm_create_group(parent, first, 0, made));
  TRY(MPI_Group_free(&first));
  return MPI_Group_free(&all);
}

_Noreturn static void retire(void) {
  MPI_Finalize();
  exit(0);
}

// In the kernel, where MPI would spin.
static void sleep_until_needed(void) {
  struct AdaptMessage order;
  for (;;) {
    const ssize_t got = recv(self.socket, &order, sizeof order, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) retire();
    if (got == sizeof order && order.kind == kAdaptQuit) retire();
    if (got == sizeof order && order.kind == kAdaptJoin) break;
  }
  self.change = order;
  self.phase = kPending;
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. It then waits for the sleepers.
static int on_finalize(MPI_Comm comm, int key, void* value, void* extra) {
  (void)comm, (void)key, (void)value, (void)extra;
  if (self.is_root) tell_shepherd(kAdaptFinished);
  if (self.working != MPI_COMM_NULL) {
    // With ranks that come and go, MPI_Finalize has been told not to wait for anybody.
    if (self.spawns) TRY(MPI_Barrier(self.working));
    TRY(MPI_Comm_free(&self.working));
  }
  self.phase = kUninitialized;
  return MPI_Comm_free(&self.started);
}

static int start_mpi(int* argc, char*** argv) {
  int initialized = 0;
  int key = 0;
  TRY(MPI_Initialized(&initialized));
  if (!initialized) TRY(MPI_Init(argc, argv));
  TRY(MPI_Comm_dup(MPI_COMM_WORLD, &self.started));
  TRY(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL));
  TRY(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
  return MPI_Comm_free_keyval(&key);
}

MPI_Comm MPI_Comm_adapt_world(void) {
  return self.phase == kUninitialized ? MPI_COMM_NULL : self.working;
}

int MPI_Init_adapt(int* argc, char*** argv, int* status) {
  if (self.phase != kUninitialized) return refuse("MPI_Init_adapt is called twice");
  self.socket = number_in(PSCHED_ADAPT_SOCKET, -1);
  self.spawns = getenv(PSCHED_ADAPT_SPAWN) != NULL;
  self.working = MPI_COMM_NULL;
  if (self.socket >= 0) fcntl(self.socket, F_SETFD, FD_CLOEXEC);
#ifndef OPEN_MPI
  if (self.spawns) exit(refuse("--adapt spawn needs Open MPI; this program can only sleep") != 0);
#endif
  int rank = 0;
  int size = 0;
  TRY(start_mpi(argc, argv));
  TRY(MPI_Comm_rank(self.started, &rank));
  TRY(MPI_Comm_size(self.started, &size));

  const int width = number_in(PSCHED_ADAPT_WIDTH, size);
  if (rank >= width) {
    tell_shepherd(kAdaptAsleep);
    sleep_until_needed();
    *status = MPI_ADAPT_STATUS_JOINING;
    return MPI_SUCCESS;
  }
  TRY(first_ranks(self.started, width, &self.working));
  self.phase = kWorking;
  self.is_root = rank == 0;
  if (self.is_root && self.spawns) TRY(MPI_Open_port(MPI_INFO_NULL, self.change.port));
  if (self.is_root) tell_shepherd(kAdaptReady);
  *status = MPI_ADAPT_STATUS_NEW;
  return MPI_SUCCESS;
}

// Rank 0 looks, and tells the others, so that all begin at the same probe.
static int look_for_change(void) {
  int wanted = 0;
  struct AdaptMessage order;
  if (self.is_root && now() >= self.next_look) {
    self.next_look = now() + kSecondsBetweenLooks;
    if (recv(self.socket, &order, sizeof order, MSG_DONTWAIT) == sizeof order &&
        order.kind == kAdaptResize) {
      wanted = order.new_size;
    }
  }
  TRY(MPI_Bcast(&wanted, 1, MPI_INT, 0, self.working));
  if (wanted == 0) return MPI_SUCCESS;
  self.phase = kPending;
  self.change.new_size = wanted;
  return MPI_Comm_size(self.working, &self.change.old_size);
}

int MPI_Probe_adapt(int* pending, int* status) {
  if (self.phase == kUninitialized) return refuse("MPI_Probe_adapt comes before MPI_Init_adapt");
  if (self.phase == kAdapting) return refuse("MPI_Probe_adapt comes before the commit");
  if (self.phase == kWorking && self.socket >= 0) TRY(look_for_change());
  *pending = self.phase == kPending;
  *status = self.working == MPI_COMM_NULL ? MPI_ADAPT_STATUS_JOINING : MPI_ADAPT_STATUS_STAYING;
  if (*pending && self.working != MPI_COMM_NULL) {
    int rank = 0;
    TRY(MPI_Comm_rank(self.working, &rank));
    if (rank >= self.change.new_size) *status = MPI_ADAPT_STATUS_LEAVING;
  }
  return MPI_SUCCESS;
}

// The newcomers are an MPI world of their own.
static int merge_with_newcomers(void) {
  const bool is_new = self.working == MPI_COMM_NULL;
  MPI_Comm bridge = MPI_COMM_NULL;
  if (is_new) {
    TRY(MPI_Comm_connect(self.change.port, MPI_INFO_NULL, 0, self.started, &bridge));
  } else {
    TRY(MPI_Comm_accept(self.change.port, MPI_INFO_NULL, 0, self.working, &bridge));
  }
  TRY(MPI_Intercomm_merge(bridge, is_new, &self.both));
  return MPI_Comm_disconnect(&bridge);
}

int MPI_Comm_adapt_begin(MPI_Comm* both, int* old_size, int* new_size) {
  if (self.phase != kPending) return refuse("MPI_Comm_adapt_begin needs a pending adaptation");
  if (self.is_root) tell_shepherd(kAdaptBegun);
  if (self.change.new_size < self.change.old_size) {
    TRY(MPI_Comm_dup(self.working, &self.both));
  } else if (self.spawns) {
    TRY(merge_with_newcomers());
  } else {
    TRY(first_ranks(self.started, self.change.new_size, &self.both));
  }
  self.phase = kAdapting;
  *both = self.both;
  *old_size = self.change.old_size;
  *new_size = self.change.new_size;
  return MPI_SUCCESS;
}

int MPI_Comm_adapt_commit(void) {
  if (self.phase != kAdapting) return refuse("MPI_Comm_adapt_commit needs MPI_Comm_adapt_begin");
  int rank = 0;
  TRY(MPI_Comm_rank(self.both, &rank));
  const bool stays = rank < self.change.new_size;
  if (self.working != MPI_COMM_NULL) TRY(MPI_Comm_free(&self.working));
  TRY(MPI_Comm_split(self.both, stays ? 0 : MPI_UNDEFINED, rank, &self.working));
  // Nobody may fall asleep while another still needs a message from it.
  TRY(MPI_Barrier(self.both));
  TRY(MPI_Comm_free(&self.both));

  self.phase = kWorking;
  if (self.is_root) tell_shepherd(kAdaptDone);
  if (!stays && self.spawns) retire();
  if (!stays) sleep_until_needed();
  return MPI_SUCCESS;
}
