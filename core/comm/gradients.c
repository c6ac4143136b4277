#include "core/comm/gradients.h"

#include "core/autograd/node_internal.h"
#include "core/comm/transport_internal.h"
#include "core/ops/checks_internal.h"

/* Leaves first to end - 1, side by side. */
typedef struct {
  int64_t first, end, size;
  jo_tensor *own, *sum;
} bucket;

typedef struct {
  jo_tensor *const *leaves;
  bucket *buckets;
  int64_t count, begun;
  int64_t early; /* begun while a later one was still awaited */
  jo_device *device;
  jo_device *wire; /* whose memory the sums are in */
  const jo_sums *sums;
} traffic;

static void plan_buckets(traffic *t, const jo_reduction *reduction) {
  int64_t room = reduction->bucket_bytes / (int64_t)sizeof(float);
  for (int64_t i = 0; i < reduction->count; i++) {
    int64_t size = jo_tensor_count(t->leaves[i]);
    if (i == 0 || t->buckets[t->count - 1].size + size > room) t->buckets[t->count++].first = i;
    t->buckets[t->count - 1].end = i + 1;
    t->buckets[t->count - 1].size += size;
  }
}

static bool is_single(const bucket *b) { return b->end - b->first == 1; }

static jo_status move_to(jo_tensor **tensor, jo_device *device) {
  if (jo_tensor_device(*tensor) == device) return JO_OK;
  jo_tensor *moved = NULL;
  JO_TRY(jo_tensor_copy(&moved, *tensor, device));
  jo_tensor_release(*tensor);
  *tensor = moved;
  return JO_OK;
}

static jo_status pack(jo_tensor **own, const traffic *t, const bucket *b) {
  jo_tensor *whole = is_single(b) ? jo_leaf_grad(t->leaves[b->first]) : NULL;
  if (whole) return jo_tensor_detach(own, whole);
  JO_TRY(jo_tensor_new(own, t->device, JO_F32, JO_VECTOR(b->size)));
  for (int64_t i = b->first, at = 0; i < b->end; at += jo_tensor_count(t->leaves[i++])) {
    const jo_tensor *gradient = jo_leaf_grad(t->leaves[i]);
    int64_t size = jo_tensor_count(t->leaves[i]);
    if (gradient)
      JO_RUN(t->device, convert, jo_data_at(*own, at), JO_F32, jo_data(gradient), JO_F32, size);
    else
      JO_RUN(t->device, fill, jo_data_at(*own, at), size, 0);
  }
  return JO_OK;
}

static jo_status begin_next(traffic *t) {
  bucket *b = &t->buckets[t->begun];
  JO_SCOPED jo_tensor *own = NULL;
  JO_SCOPED jo_tensor *sum = NULL;
  JO_TRY(pack(&own, t, b));
  JO_TRY(move_to(&own, t->wire));
  JO_TRY(jo_tensor_new(&sum, t->wire, JO_F32, JO_VECTOR(b->size)));
  JO_TRY(jo_comm_report(t->sums, t->sums->begin(jo_data(sum), jo_data(own), b->size)));
  b->own = jo_tensor_retain(own);
  b->sum = jo_tensor_retain(sum);
  for (int64_t i = b->first; i < b->end; i++) jo_leaf_clear_grad(t->leaves[i]);
  t->begun++;
  return JO_OK;
}

static bool is_complete(const traffic *t, const bucket *b) {
  for (int64_t i = b->first; i < b->end; i++)
    if (jo_leaf_awaited(t->leaves[i])) return false;
  return true;
}

static jo_status after_op(void *context) {
  traffic *t = context;
  while (t->begun < t->count && is_complete(t, &t->buckets[t->begun])) JO_TRY(begin_next(t));
  if (t->begun < t->count) t->early = t->begun;
  return t->sums->advance ? jo_comm_report(t->sums, t->sums->advance()) : JO_OK;
}

static jo_status unpack(const traffic *t, bucket *b) {
  JO_TRY(move_to(&b->sum, t->device));
  jo_tensor *first = t->leaves[b->first];
  if (is_single(b)) return jo_tensor_view(&first->node->leaf_sum, b->sum, first->shape);
  for (int64_t i = b->first, at = 0; i < b->end; at += jo_tensor_count(t->leaves[i++])) {
    jo_tensor *leaf = t->leaves[i];
    JO_TRY(jo_tensor_beside(&leaf->node->leaf_sum, leaf, leaf->shape));
    JO_RUN(t->device, convert, jo_data(leaf->node->leaf_sum), JO_F32, jo_data_at(b->sum, at),
           JO_F32, jo_tensor_count(leaf));
  }
  return JO_OK;
}

static jo_status finish(const traffic *t) {
  if (jo_profiling) jo_profile_begin();
  jo_status status = jo_comm_report(t->sums, t->sums->finish());
  if (!jo_profiling) return status;
  return jo_profile_end(jo_device_backend(t->device), "waiting for gradients", 0, status);
}

static jo_status check_leaves(const jo_reduction *reduction) {
  JO_REQUIRE(jo_comm_host_sums(), "this process is in no job");
  JO_REQUIRE(reduction->count > 0, "there is no gradient to add up");
  for (int64_t i = 0; i < reduction->count; i++) {
    const jo_tensor *leaf = reduction->leaves[i];
    JO_REQUIRE(leaf->node && !leaf->node->derivative, "a parameter was frozen during its training");
    JO_TRY(jo_check_device("adding up gradients", reduction->leaves[0], leaf));
  }
  return JO_OK;
}

jo_status jo_reduce_gradients(jo_reduction *reduction, jo_tensor *loss) {
  JO_TRY(check_leaves(reduction));
  JO_FREED bucket *buckets = NULL;
  JO_TRY(JO_ALLOCATE(buckets, reduction->count));
  jo_device *device = reduction->leaves[0]->device;
  bool linked = device != jo_device_cpu() && jo_comm_gpu_sums();
  traffic t = {.leaves = reduction->leaves,
               .buckets = buckets,
               .device = device,
               .wire = linked ? device : jo_device_cpu(),
               .sums = linked ? jo_comm_gpu_sums() : jo_comm_host_sums()};
  plan_buckets(&t, reduction);

  jo_status status = loss ? jo_backward_watched(loss, after_op, &t) : JO_OK;
  /* If these fail, the tensors are not released: sums under way may still write to them. */
  while (t.begun < t.count) JO_TRY(begin_next(&t));
  JO_TRY(finish(&t));

  for (int64_t n = 0; n < t.count; n++) {
    jo_tensor_release(buckets[n].own);
    if (status == JO_OK) status = unpack(&t, &buckets[n]);
    jo_tensor_release(buckets[n].sum);
  }
  reduction->buckets = (int)t.count;
  reduction->early = (int)t.early;
  return status;
}
