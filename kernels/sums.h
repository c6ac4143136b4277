/* Adding up arrays across the processes of a job, while other work goes on. */
#ifndef JO_SUMS_H
#define JO_SUMS_H

#include "kernels/types.h"

/* Every process must begin the same sums in the same order, and all get the same bits. */
typedef struct {
  /* Neither array may be touched until `finish`. */
  jo_status (*begin)(float *sum, const float *own, int64_t count);
  /* Lends the sums under way a moment of this thread. NULL if they need none. */
  jo_status (*advance)(void);
  /* After it, the device's kernels see every sum. */
  jo_status (*finish)(void);
  const char *(*last_error)(void);
} jo_sums;

enum { JO_INVITATION_BYTES = 128 };

/* The same between GPUs, once each has joined with the invitation of the first. */
typedef struct {
  jo_sums sums;
  /* Loads the library, and writes an invitation unless that is NULL. */
  jo_status (*prepare)(char *invitation);
  jo_status (*join)(const char *invitation, int rank, int count);
} jo_gpu_link;

#endif
