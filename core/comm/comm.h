/* The processes that a launcher started together. They talk through libjostle_mpi.so, which lies
 * beside this library or where JOSTLE_MPI_PLUGIN says. Ranks count from 0. */
#ifndef JO_COMM_H
#define JO_COMM_H

#include "core/tensor/error.h"

/* The plug-in's path, without opening it; NULL if it is not built. */
const char *jo_comm_plugin(void);

/* Opens the plug-in and joins the others. From then on only the first has a standard output, and
 * programs that this one starts are no part of the job. */
jo_status jo_comm_join(int *rank, int *count);

/* Process i's bytes are sizes[i] from starts[i]. They last until the next exchange. */
typedef struct {
  const char *bytes;
  const int *starts, *sizes;
} jo_exchanged;

/* Gives every process the bytes of all. JO_INTERRUPTED if they have not all come within `seconds`,
 * after which the job can only be ended; 0 waits for ever. */
jo_status jo_comm_exchange(jo_exchanged *all, const char *own, size_t size, double seconds);

/* Together with all the others. */
void jo_comm_leave(void);

/* Has the launcher end every process, this one too. */
void jo_comm_end_job(int status);

/* Gets ready to link the GPUs. The invitation of the first process is the one to join with. */
jo_status jo_comm_prepare_gpu(const char **invitation, size_t *size);
/* Together with all the others. Without it, a GPU's sums go through the host. */
jo_status jo_comm_link_gpus(const char *invitation);

#endif
