/* Sums between GPUs, on a stream of their own beside the kernels'. NCCL is opened at first need,
 * and without its header this file is empty. It has never run on hardware. */
#include "kernels/plugin.h"

#if __has_include(<nccl.h>)
#include "kernels/cuda/stream.h"

#include <dlfcn.h>
#include <nccl.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(ncclUniqueId) == JO_INVITATION_BYTES, "an invitation is NCCL's unique id");

static struct {
  __typeof__(ncclGetUniqueId) *unique_id;
  __typeof__(ncclCommInitRank) *join;
  __typeof__(ncclAllReduce) *all_reduce;
  __typeof__(ncclGetErrorString) *explain;
} nccl;

static ncclComm_t peers;
static cudaStream_t traffic;
static cudaEvent_t handed_over;
static char reason[400];

static const char *last_error(void) { return reason; }

static jo_status fail(const char *cause, const char *advice) {
  (void)snprintf(reason, sizeof reason, "NCCL: %.200s%s", cause, advice);
  return JO_DEVICE_ERROR;
}

static jo_status check_nccl(ncclResult_t result) {
  if (result == ncclSuccess) return JO_OK;
  return fail(nccl.explain(result), "; each process needs its own GPU; NCCL_DEBUG=WARN says more");
}

static jo_status check_cuda(cudaError_t error) {
  return error == cudaSuccess ? JO_OK : fail(cudaGetErrorString(error), "");
}

static jo_status prepare(char *invitation) {
  void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  if (!library) return fail(dlerror(), "; install it, or add its folder to LD_LIBRARY_PATH");
  nccl.unique_id = dlsym(library, "ncclGetUniqueId");
  nccl.join = dlsym(library, "ncclCommInitRank");
  nccl.all_reduce = dlsym(library, "ncclAllReduce");
  nccl.explain = dlsym(library, "ncclGetErrorString");
  if (!nccl.unique_id || !nccl.join || !nccl.all_reduce || !nccl.explain)
    return fail("libnccl.so.2 is another library", "");
  if (!invitation) return JO_OK;
  ncclUniqueId id;
  if (check_nccl(nccl.unique_id(&id)) != JO_OK) return JO_DEVICE_ERROR;
  memcpy(invitation, &id, sizeof id);
  return JO_OK;
}

static jo_status join(const char *invitation, int rank, int count) {
  ncclUniqueId id;
  memcpy(&id, invitation, sizeof id);
  cudaError_t error = cudaStreamCreateWithFlags(&traffic, cudaStreamNonBlocking);
  if (error == cudaSuccess) error = cudaEventCreateWithFlags(&handed_over, cudaEventDisableTiming);
  if (error != cudaSuccess) return check_cuda(error);
  return check_nccl(nccl.join(&peers, count, id, rank));
}

/* A wait binds to the event's latest recording, so one event serves every hand-over. */
static jo_status follow(cudaStream_t later, cudaStream_t earlier) {
  cudaError_t error = cudaEventRecord(handed_over, earlier);
  return check_cuda(error == cudaSuccess ? cudaStreamWaitEvent(later, handed_over, 0) : error);
}

static jo_status begin_sum(float *sum, const float *own, int64_t count) {
  if (follow(traffic, jo_cuda_stream()) != JO_OK) return JO_DEVICE_ERROR;
  return check_nccl(nccl.all_reduce(own, sum, (size_t)count, ncclFloat, ncclSum, peers, traffic));
}

static jo_status finish_sums(void) { return follow(jo_cuda_stream(), traffic); }

const jo_gpu_link *jo_plugin_link(void) {
  static const jo_gpu_link table = {{begin_sum, NULL, finish_sums, last_error}, prepare, join};
  return &table;
}
#endif
