/* What the MPI plug-in exports. A function that fails leaves its reason in sums.last_error. */
#ifndef JO_TRANSPORT_INTERNAL_H
#define JO_TRANSPORT_INTERNAL_H

#include "kernels/sums.h"

typedef struct {
  jo_sums sums;
  jo_status (*join)(int *rank, int *count);
  /* Fills sizes[count]. JO_INTERRUPTED if `seconds` pass first; 0 is no limit. */
  jo_status (*exchange_sizes)(int *sizes, int size, double seconds);
  jo_status (*exchange_bytes)(char *all, const int *sizes, const int *starts, const char *own);
  void (*leave)(void);
  void (*end_job)(int status);
} jo_transport;

__attribute__((visibility("default"))) const jo_transport *jo_transport_open(void);

/* The sums of host memory; NULL before the job is joined. */
const jo_sums *jo_comm_host_sums(void);
/* Those of the GPU's; NULL before the GPUs are linked. */
const jo_sums *jo_comm_gpu_sums(void);

/* Passes on a status, recording the reason for a failure. */
jo_status jo_comm_report(const jo_sums *sums, jo_status status);

#endif
