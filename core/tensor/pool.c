#include "core/tensor/pool_internal.h"

#include "core/tensor/memory.h"

#include <stdlib.h>

enum {
  STEPS_PER_DOUBLING = 8,
  SMALLEST_STEP = 32,
  LARGER_CLASSES_TRIED = 3,
  IDLE_FLOOR = 16 << 20,
  GPU_IDLE_FLOOR = 256 << 20
};

/* Reuse and rounding would hide overruns and stale pointers from the address sanitizer. */
#ifdef __SANITIZE_ADDRESS__
static const bool reuses_blocks = false;
#else
static const bool reuses_blocks = true;
#endif

static size_t class_bytes(int size_class) {
  size_t steps = STEPS_PER_DOUBLING + size_class % STEPS_PER_DOUBLING;
  return steps * SMALLEST_STEP << size_class / STEPS_PER_DOUBLING;
}

static int class_of(size_t bytes) {
  int size_class = 0;
  while (class_bytes(size_class + STEPS_PER_DOUBLING) < bytes) size_class += STEPS_PER_DOUBLING;
  while (class_bytes(size_class) < bytes) size_class++;
  return size_class;
}

static jo_block *pop_idle(jo_pool *pool, int size_class) {
  jo_block *block = pool->idle[size_class];
  if (!block) return NULL;
  pool->idle[size_class] = block->next;
  pool->idle_bytes -= block->bytes;
  return block;
}

void jo_pool_trim(jo_pool *pool, size_t keep_bytes) {
  while (pool->idle_bytes > keep_bytes) {
    int stalest = -1;
    for (int i = 0; i < JO_POOL_CLASSES; i++)
      if (pool->idle[i] && (stalest < 0 || pool->last_taken[i] < pool->last_taken[stalest]))
        stalest = i;
    if (stalest < 0) return;
    jo_block *block = pop_idle(pool, stalest);
    pool->backend->release(block->memory, block->bytes);
    free(block);
  }
}

static jo_status new_block(jo_block **out, jo_pool *pool, int size_class, size_t bytes) {
  size_t used = pool->used_bytes + bytes;
  size_t most = used > pool->most_used_bytes ? used : pool->most_used_bytes;
  /* To free a GPU's block the host must wait for it, so more is kept there. */
  size_t margin = pool->backend->host_memory ? most / 32 + IDLE_FLOOR : most + GPU_IDLE_FLOOR;
  jo_pool_trim(pool, most - used + margin);

  void *memory = NULL;
  jo_status status = pool->backend->allocate(&memory, bytes);
  if (status == JO_NO_MEMORY) {
    jo_pool_trim(pool, 0);
    status = pool->backend->allocate(&memory, bytes);
  }
  if (status == JO_NO_MEMORY)
    return JO_FAIL(status, "out of memory on %s: %.1f MB more were needed, with %.1f MB in use",
                   pool->backend->name, (double)bytes / 1e6, (double)pool->used_bytes / 1e6);
  if (status != JO_OK) return JO_FAIL(status, "%s", pool->backend->last_error());

  jo_block *block = malloc(sizeof *block);
  if (!block) {
    pool->backend->release(memory, bytes);
    return JO_OUT_OF_MEMORY();
  }
  *block = (jo_block){.memory = memory, .bytes = bytes, .size_class = size_class};
  *out = block;
  return JO_OK;
}

jo_status jo_pool_take(jo_block **taken, jo_pool *pool, size_t bytes) {
  int size_class = class_of(bytes);
  jo_block *block = NULL;
  for (int i = 0; i <= LARGER_CLASSES_TRIED && !block; i++) block = pop_idle(pool, size_class + i);
  if (!block) {
    size_t rounded = reuses_blocks || bytes == 0 ? class_bytes(size_class) : bytes;
    JO_TRY(new_block(&block, pool, size_class, rounded));
  }
  pool->last_taken[block->size_class] = ++pool->clock;
  pool->used_bytes += block->bytes;
  if (pool->used_bytes > pool->most_used_bytes) pool->most_used_bytes = pool->used_bytes;
  jo_memory_count((int64_t)block->bytes);
  *taken = block;
  return JO_OK;
}

void jo_pool_give(jo_pool *pool, jo_block *block) {
  pool->used_bytes -= block->bytes;
  jo_memory_count(-(int64_t)block->bytes);
  block->next = pool->idle[block->size_class];
  pool->idle[block->size_class] = block;
  pool->idle_bytes += block->bytes;
  if (!reuses_blocks) jo_pool_trim(pool, 0);
}
