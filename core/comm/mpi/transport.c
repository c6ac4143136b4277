/* The MPI plug-in. Waits for other processes are not left to MPI, whose own hold a core and have no
 * time limit. */
#include "core/comm/transport_internal.h"

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Two communicators, since a process that has failed exchanges while the others still add up. */
static MPI_Comm notes, gradients;
static int own_rank;
static char reason[MPI_MAX_ERROR_STRING + 8];

static struct {
  MPI_Request *requests;
  int begun, ended, room;
} sums;

static const char *last_error(void) { return reason; }

static jo_status fail(jo_status status, const char *text) {
  (void)snprintf(reason, sizeof reason, "MPI: %s", text);
  return status;
}

static jo_status check(int code) {
  if (code == MPI_SUCCESS) return JO_OK;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(code, text, &length);
  return fail(JO_IO_ERROR, text);
}

#define TRY_MPI(call)                                                                              \
  do {                                                                                             \
    if (check(call) != JO_OK) return JO_IO_ERROR;                                                  \
  } while (0)

static jo_status join(int *rank, int *count) {
  int threading = 0;
  TRY_MPI(MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading));
  TRY_MPI(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  TRY_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &notes));
  TRY_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &gradients));
  TRY_MPI(MPI_Comm_rank(notes, &own_rank));
  *rank = own_rank;
  return check(MPI_Comm_size(notes, count));
}

/* After a moment it sleeps between looks, for a hundredth of the time so far or 10 ms at most. */
static jo_status await(MPI_Request *request, double seconds) {
  const double spin = 1e-3, longest_nap = 1e-2;
  const double started = MPI_Wtime();
  for (;;) {
    int done = 0;
    TRY_MPI(MPI_Test(request, &done, MPI_STATUS_IGNORE));
    if (done) return JO_OK;
    double waited = MPI_Wtime() - started;
    if (seconds > 0 && waited > seconds) return fail(JO_INTERRUPTED, "the others did not come");
    double nap = waited / 100 < longest_nap ? waited / 100 : longest_nap;
    if (waited > spin) nanosleep(&(struct timespec){.tv_nsec = (long)(nap * 1e9)}, NULL);
  }
}

static jo_status exchange_sizes(int *sizes, int size, double seconds) {
  static MPI_Request request; /* It may outlive the call. */
  sizes[own_rank] = size;
  TRY_MPI(MPI_Iallgather(MPI_IN_PLACE, 1, MPI_INT, sizes, 1, MPI_INT, notes, &request));
  return await(&request, seconds);
}

static jo_status exchange_bytes(char *all, const int *sizes, const int *starts, const char *own) {
  return check(MPI_Allgatherv(own, sizes[own_rank], MPI_BYTE, all, sizes, starts, MPI_BYTE, notes));
}

/* Not in place, for which Open MPI would send whole arrays up and down a tree. */
static jo_status begin_sum(float *sum, const float *own, int64_t count) {
  if (sums.begun == sums.room) {
    int room = 2 * sums.room + 16;
    MPI_Request *grown = realloc(sums.requests, (size_t)room * sizeof(MPI_Request));
    if (!grown) return fail(JO_NO_MEMORY, "out of memory");
    sums.requests = grown;
    sums.room = room;
  }
  TRY_MPI(MPI_Iallreduce(own, sum, (int)count, MPI_FLOAT, MPI_SUM, gradients,
                         &sums.requests[sums.begun]));
  sums.begun++;
  return JO_OK;
}

static jo_status advance_sums(void) {
  for (int done = 1; done && sums.ended < sums.begun; sums.ended += done)
    TRY_MPI(MPI_Test(&sums.requests[sums.ended], &done, MPI_STATUS_IGNORE));
  return JO_OK;
}

/* It never sleeps: the bytes move only while both sides look. */
static jo_status finish_sums(void) {
  while (sums.ended < sums.begun) {
    if (advance_sums() != JO_OK) return JO_IO_ERROR;
    sched_yield();
  }
  sums.begun = sums.ended = 0;
  return JO_OK;
}

static void leave(void) { MPI_Finalize(); }

static void end_job(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

const jo_transport *jo_transport_open(void) {
  static const jo_transport table = {.sums = {begin_sum, advance_sums, finish_sums, last_error},
                                     .join = join,
                                     .exchange_sizes = exchange_sizes,
                                     .exchange_bytes = exchange_bytes,
                                     .leave = leave,
                                     .end_job = end_job};
  return &table;
}
