#include "core/comm/comm.h"

#include "core/comm/transport_internal.h"
#include "core/tensor/gpu.h"
#include "core/tensor/plugins_internal.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
  const jo_transport *transport;
  const jo_sums *gpu_sums;
  int rank, count;
  int *starts, *sizes;
  char *bytes;
} job;

const jo_sums *jo_comm_host_sums(void) { return job.transport ? &job.transport->sums : NULL; }

const jo_sums *jo_comm_gpu_sums(void) { return job.gpu_sums; }

jo_status jo_comm_report(const jo_sums *sums, jo_status status) {
  return status == JO_OK ? JO_OK : JO_FAIL(status, "%s", sums->last_error());
}

const char *jo_comm_plugin(void) { return jo_plugin_path("JOSTLE_MPI_PLUGIN", "libjostle_mpi.so"); }

static jo_status open_plugin(const jo_transport **transport) {
  const char *path = jo_comm_plugin();
  JO_REQUIRE(path, "the MPI plug-in is not built; run make mpi, or put mpicc on PATH and run make");
  /* Global, since MPI's own plug-ins may expect its symbols there. */
  void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  JO_REQUIRE(library, "the MPI plug-in does not load: %s", dlerror());
  __typeof__(jo_transport_open) *open_table = dlsym(library, "jo_transport_open");
  JO_REQUIRE(open_table, "%s is not the MPI plug-in", path);
  *transport = open_table();
  return JO_OK;
}

jo_status jo_comm_join(int *rank, int *count) {
  JO_REQUIRE(!job.transport, "this process has joined its job already");
  const jo_transport *transport = NULL;
  JO_TRY(open_plugin(&transport));
  JO_TRY(jo_comm_report(&transport->sums, transport->join(&job.rank, &job.count)));
  JO_TRY(JO_ALLOCATE(job.starts, job.count));
  JO_TRY(JO_ALLOCATE(job.sizes, job.count));
  if (setenv("JOSTLE_ALONE", "1", 1) != 0) return JO_OUT_OF_MEMORY();
  if (job.rank > 0 && !freopen("/dev/null", "w", stdout))
    return JO_FAIL(JO_IO_ERROR, "cannot open /dev/null");
  job.transport = transport;
  *rank = job.rank;
  *count = job.count;
  return JO_OK;
}

jo_status jo_comm_exchange(jo_exchanged *all, const char *own, size_t size, double seconds) {
  const jo_transport *transport = job.transport;
  JO_REQUIRE(transport, "this process is in no job");
  JO_REQUIRE(size <= INT_MAX, "processes exchange at most 2 GiB at once");
  JO_TRY(
      jo_comm_report(&transport->sums, transport->exchange_sizes(job.sizes, (int)size, seconds)));
  int total = 0;
  for (int i = 0; i < job.count; i++) {
    JO_REQUIRE(job.sizes[i] <= INT_MAX - total, "processes exchange at most 2 GiB at once");
    job.starts[i] = total;
    total += job.sizes[i];
  }
  free(job.bytes);
  job.bytes = NULL;
  JO_TRY(JO_ALLOCATE(job.bytes, total));
  JO_TRY(jo_comm_report(&transport->sums,
                        transport->exchange_bytes(job.bytes, job.sizes, job.starts, own)));
  *all = (jo_exchanged){job.bytes, job.starts, job.sizes};
  return JO_OK;
}

void jo_comm_leave(void) {
  if (job.transport) job.transport->leave();
  job.transport = NULL;
}

void jo_comm_end_job(int status) {
  (void)fflush(NULL);
  if (job.transport) job.transport->end_job(status);
}

static jo_status find_link(const jo_gpu_link **link) {
  *link = jo_gpu_link_table();
  JO_REQUIRE(*link, "the CUDA plug-in was built without nccl.h");
  return JO_OK;
}

jo_status jo_comm_prepare_gpu(const char **invitation, size_t *size) {
  static char written[JO_INVITATION_BYTES];
  const jo_gpu_link *link = NULL;
  JO_TRY(find_link(&link));
  JO_TRY(jo_comm_report(&link->sums, link->prepare(job.rank == 0 ? written : NULL)));
  *invitation = written;
  *size = sizeof written;
  return JO_OK;
}

jo_status jo_comm_link_gpus(const char *invitation) {
  const jo_gpu_link *link = NULL;
  JO_TRY(find_link(&link));
  JO_TRY(jo_comm_report(&link->sums, link->join(invitation, job.rank, job.count)));
  job.gpu_sums = &link->sums;
  return JO_OK;
}
