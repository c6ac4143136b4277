/* Attention, one head of one sentence at a time, in blocks of queries. Scores are kept
 * [keys, queries]: a softmax then runs down the lanes, and never across a vector. */
#include <float.h>

#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/rows.h"
#include "kernels/cpu/simd/single_query.h"
#include "kernels/cpu/simd/tiles.h"

enum { QUERY_BLOCK = 64, ARRAYS = 7 /* that backward reads or writes */ };

typedef struct {
  const jo_attention_args *args;
  const jo_attention_grads *grads; /* NULL going forward */
  scratch space;
} attention_job;

/* A head at work. Its rows are fp32 copies, padded with zeros to `width`. */
typedef struct {
  const jo_attention_args *args;
  int64_t index, width;
  int64_t first_key, all_keys;
  /* The block of queries: its first packed row, that row's position, its size, that size in whole
   * vectors, and how many keys any of its queries sees. */
  int64_t row, position, queries, lanes, keys;
  float *k, *v, *d_k, *d_v;            /* [all_keys, width] */
  float *q, *d_out, *result;           /* [queries, width] */
  float *turned;                       /* [head_width, lanes] */
  float *weights, *dropped, *d_scores; /* [keys, lanes] */
  float *diagonals;                    /* [keys + lanes] */
  float *d_bias;                       /* the part's sum, for all heads */
  lookahead *ahead;                    /* the rows of the next head */
} head;

static int64_t bias_floats(const jo_attention_args *args) {
  return args->bias ? args->heads * (2 * args->reach + 1) : 0;
}

/* Points the arrays into `memory`, if there is any. Returns the floats they take. */
static int64_t lay_out(head *h, const attention_job *job, float *memory) {
  const jo_attention_args *args = job->args;
  *h = (head){.args = args, .width = round_up(args->head_width, LANES)};
  int64_t keys = args->keys.longest, back = job->grads != NULL;
  int64_t lanes = lesser(QUERY_BLOCK, round_up(args->queries.longest, LANES));
  const struct {
    float **array;
    int64_t floats;
  } arrays[] = {{&h->d_bias, back * bias_floats(args)},
                {&h->k, keys * h->width},
                {&h->v, keys * h->width},
                {&h->d_k, back * keys * h->width},
                {&h->d_v, back * keys * h->width},
                {&h->q, lanes * h->width},
                {&h->d_out, back * lanes * h->width},
                {&h->result, lanes * h->width},
                {&h->turned, h->width * lanes},
                {&h->weights, keys * lanes},
                {&h->dropped, args->dropout.rate > 0 ? keys * lanes : 0},
                {&h->d_scores, back * keys * lanes},
                {&h->diagonals, keys + lanes}};
  int64_t used = 0;
  for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
    if (memory) *arrays[i].array = memory + used;
    used += round_up(arrays[i].floats, LINE);
  }
  return used;
}

static void load_rows(const head *h, float *to, const void *x, int64_t first, int64_t stride,
                      int64_t count) {
  int64_t width = h->args->head_width;
  if (width < h->width) clear_floats(to, count * h->width);
  for (int64_t i = 0; i < count; i++)
    load_floats(to + i * h->width, x, h->args->dtype, (first + i) * stride + h->index * width,
                width);
}

static void store_rows(const head *h, void *y, int64_t first, int64_t stride, const float *from,
                       int64_t count) {
  int64_t width = h->args->head_width;
  for (int64_t i = 0; i < count; i++)
    store_floats(y, h->args->dtype, (first + i) * stride + h->index * width, from + i * h->width,
                 width);
}

/* Loads a block of per-query rows, followed by zero rows for the spare lanes. */
static void load_block(const head *h, float *to, const void *x, int64_t stride) {
  load_rows(h, to, x, h->row, stride, h->queries);
  clear_floats(to + h->queries * h->width, (h->lanes - h->queries) * h->width);
}

static void multiply_for(const head *h, small_product product) {
  product.b_panel = TILE_COLUMNS;
  product.ahead = h->ahead;
  multiply(&product);
}

/* out [keys, lanes] = each key's row times each query's row. */
static void pair_up(const head *h, float *out, const float *by_key, const float *by_query) {
  int64_t depth = h->args->head_width;
  transpose(h->turned, h->lanes, by_query, h->width, h->lanes, depth);
  multiply_for(h,
               (small_product){h->keys, h->lanes, depth, by_key, h->turned, out, .a_row = h->width,
                               .a_column = 1, .b_row = h->lanes, .c_row = h->lanes});
}

/* result [queries, width] = the keys' rows, mixed by `weights`. */
static void mix_keys(const head *h, const float *weights, const float *by_key) {
  multiply_for(h, (small_product){h->queries, h->width, h->keys, weights, by_key, h->result,
                                  .a_row = 1, .a_column = h->lanes, .b_row = h->width,
                                  .c_row = h->width});
}

/* out [keys, width] += the queries' rows, mixed by `weights`. */
static void mix_queries(const head *h, float *out, const float *weights, const float *by_query) {
  multiply_for(h, (small_product){h->keys, h->width, h->queries, weights, by_query, out,
                                  .a_row = h->lanes, .a_column = 1, .b_row = h->width,
                                  .c_row = h->width, .accumulate = true});
}

/* Key j and query i lie on diagonal keys - 1 - j + i. This is its place in the bias. */
static int64_t slot_of_diagonal(const head *h, int64_t diagonal) {
  int64_t reach = h->args->reach;
  return h->index * (2 * reach + 1) + jo_bias_slot(h->keys - 1 - diagonal - h->position, reach);
}

/* Scales the scores, adds the bias, and hides the future. */
static void adjust_scores(const head *h) {
  const jo_attention_args *args = h->args;
  for (int64_t d = 0; d < h->keys + h->lanes; d++)
    h->diagonals[d] = args->bias ? args->bias[slot_of_diagonal(h, d)] : 0;
  vec counting;
  for (int lane = 0; lane < LANES; lane++) counting[lane] = (float)lane;
  for (int64_t j = 0; j < h->keys; j++) {
    float *scores = h->weights + j * h->lanes;
    const float *bias = h->diagonals + h->keys - 1 - j;
    int64_t first_to_see = args->causal ? j - h->position : 0;
    for (int64_t i = 0; i < h->lanes; i += LANES)
      store(scores + i, pick(counting < (float)(first_to_see - i), splat(-INFINITY),
                             load(scores + i) * args->scale + load(bias + i)));
  }
}

/* Fills `weights` with the block's probabilities, and the block's log_sums unless NULL. */
static void weigh(const head *h, float *log_sums) {
  load_block(h, h->q, h->args->q, h->args->q_stride);
  pair_up(h, h->weights, h->k, h->q);
  adjust_scores(h);
  float *w = h->weights, tops[QUERY_BLOCK], sums[QUERY_BLOCK];
  int64_t lanes = h->lanes, count = h->keys * lanes;
  for (int64_t i = 0; i < lanes; i += LANES) {
    vec top = splat(-FLT_MAX); /* finite, so that a query that sees nothing gets zeros */
    for (int64_t at = i; at < count; at += lanes) top = larger(top, load(w + at));
    for (int64_t at = i; at < count; at += lanes) store(w + at, load(w + at) - top);
    store(tops + i, top);
  }
#pragma omp simd
  for (int64_t at = 0; at < count; at++) w[at] = jo_exp_bounded(w[at]);
  for (int64_t i = 0; i < lanes; i += LANES) {
    vec sum = splat(0);
    for (int64_t at = i; at < count; at += lanes) sum += load(w + at);
    vec inverse = pick(sum == 0, sum, 1 / sum);
    for (int64_t at = i; at < count; at += lanes) store(w + at, load(w + at) * inverse);
    store(sums + i, sum);
  }
  for (int64_t i = 0; log_sums && i < h->queries; i++)
    log_sums[(h->row + i) * h->args->heads + h->index] = tops[i] + logf(sums[i]);
}

/* The weights after dropout. */
static const float *drop_weights(const head *h) {
  const jo_attention_args *args = h->args;
  const jo_dropout dropout = args->dropout;
  if (dropout.rate == 0) return h->weights;
  uint32_t first = (uint32_t)((h->row * args->heads + h->index) * args->keys.longest);
  uint32_t step = (uint32_t)(args->heads * args->keys.longest);
  for (int64_t j = 0; j < h->keys; j++) {
    const float *from = h->weights + j * h->lanes;
    float *to = h->dropped + j * h->lanes;
    for (int32_t i = 0; i < (int32_t)h->lanes; i++)
      to[i] = from[i] * jo_dropout_factor(dropout, first + (uint32_t)j + (uint32_t)i * step);
  }
  return h->dropped;
}

static void block_forward(const head *h) {
  const jo_attention_args *args = h->args;
  weigh(h, args->log_sums);
  mix_keys(h, drop_weights(h), h->v);
  store_rows(h, args->out, h->row, args->heads * args->head_width, h->result, h->queries);
}

static void add_bias_gradient(const head *h) {
  clear_floats(h->diagonals, h->keys + h->lanes);
  for (int64_t j = 0; j < h->keys; j++)
    add_scaled(h->diagonals + h->keys - 1 - j, h->d_scores + j * h->lanes, h->queries, 1);
  for (int64_t d = 0; d < h->keys + h->queries - 1; d++)
    h->d_bias[slot_of_diagonal(h, d)] += h->diagonals[d];
}

/* A block sees all its keys at once, so the probabilities are simply computed again. */
static void block_backward(const head *h, const jo_attention_grads *grads) {
  const jo_attention_args *args = h->args;
  weigh(h, NULL);
  const float *dropped = drop_weights(h);
  load_block(h, h->d_out, grads->d_out, args->heads * args->head_width);
  mix_queries(h, h->d_v, dropped, h->d_out);

  float *d = h->d_scores;
  int64_t lanes = h->lanes, count = h->keys * lanes;
  pair_up(h, d, h->v, h->d_out);
  for (int64_t i = 0; i < lanes; i += LANES) {
    vec mean = splat(0);
    for (int64_t at = i; at < count; at += lanes) mean += load(dropped + at) * load(d + at);
    for (int64_t at = i; at < count; at += lanes)
      store(d + at, load(dropped + at) * load(d + at) - load(h->weights + at) * mean);
  }
  if (args->bias && grads->d_bias) add_bias_gradient(h);
  set_affine(d, d, count, args->scale, 0);
  mix_queries(h, h->d_k, d, h->q);
  mix_keys(h, d, h->k);
  store_rows(h, grads->d_q, h->row, args->q_stride, h->result, h->queries);
}

static void attend(head *h, const jo_attention_grads *grads, int64_t sentence) {
  const jo_attention_args *args = h->args;
  int64_t first = args->queries.offsets[sentence], end = args->queries.offsets[sentence + 1];
  if (first == end && !grads) return;
  h->first_key = args->keys.offsets[sentence];
  h->all_keys = args->keys.offsets[sentence + 1] - h->first_key;
  load_rows(h, h->k, args->k, h->first_key, args->kv_stride, h->all_keys);
  load_rows(h, h->v, args->v, h->first_key, args->kv_stride, h->all_keys);
  if (grads) {
    clear_floats(h->d_k, h->all_keys * h->width);
    clear_floats(h->d_v, h->all_keys * h->width);
  }
  for (h->row = first; h->row < end; h->row += QUERY_BLOCK) {
    h->position = args->query_start + h->row - first;
    h->queries = lesser(QUERY_BLOCK, end - h->row);
    h->lanes = round_up(h->queries, LANES);
    h->keys =
        args->causal ? greater(0, lesser(h->all_keys, h->position + h->queries)) : h->all_keys;
    if (grads)
      block_backward(h, grads);
    else
      block_forward(h);
  }
  if (grads) {
    store_rows(h, grads->d_k, h->first_key, args->kv_stride, h->d_k, h->all_keys);
    store_rows(h, grads->d_v, h->first_key, args->kv_stride, h->d_v, h->all_keys);
  }
}

/* A head is a narrow strip of each array, which the processor would fetch a row at a time. */
static void look_to(head *h, const jo_attention_grads *grads, int64_t task) {
  const jo_attention_args *args = h->args;
  const int64_t sentence = task / args->heads, width = args->head_width, all = args->heads * width;
  forget_lines(h->ahead);
  if (sentence >= args->queries.count) return;
  const int32_t *queries = args->queries.offsets + sentence, *keys = args->keys.offsets + sentence;
  const struct {
    const void *array;
    const int32_t *rows;
    int64_t stride;
  } strips[ARRAYS] = {{args->k, keys, args->kv_stride},
                      {args->v, keys, args->kv_stride},
                      {args->q, queries, args->q_stride},
                      {grads ? grads->d_out : args->out, queries, all},
                      {grads ? grads->d_q : NULL, queries, args->q_stride},
                      {grads ? grads->d_k : NULL, keys, args->kv_stride},
                      {grads ? grads->d_v : NULL, keys, args->kv_stride}};
  for (int i = 0; i < ARRAYS && strips[i].array; i++) {
    const int32_t *rows = strips[i].rows;
    look_ahead(h->ahead, strips[i].array, args->dtype,
               rows[0] * strips[i].stride + task % args->heads * width, rows[1] - rows[0], width,
               strips[i].stride);
  }
  fetch_within(h->ahead,
               (grads ? 3 : 1) * (1 + (queries[1] - queries[0]) * width / (4 * TILE_COLUMNS)));
}

static int64_t cost_of_head(const jo_attention_args *args, int64_t sentence) {
  const int32_t *queries = args->queries.offsets + sentence, *keys = args->keys.offsets + sentence;
  return (int64_t)(queries[1] - queries[0] + LINE) * (keys[1] - keys[0] + LINE);
}

/* A run of heads of the part's share of the cost. Its rows are then mostly those that the same core
 * has in the products before and after. */
static range tasks_of(const jo_attention_args *args, job_part part) {
  int64_t total = 0, before = 0;
  for (int64_t i = 0; i < args->queries.count; i++) total += args->heads * cost_of_head(args, i);
  range share = share_of(part, total, 1), tasks = {0, 0};
  for (; before < share.end; tasks.end++) {
    tasks.begin += before < share.begin;
    before += cost_of_head(args, tasks.end / args->heads);
  }
  return tasks;
}

static void attention_part(const void *data, job_part part) {
  const attention_job *job = data;
  int64_t heads = job->args->heads;
  head h;
  lay_out(&h, job, slice_of(job->space, part.index));
  lookahead ahead;
  h.ahead = &ahead;
  if (job->grads) clear_floats(h.d_bias, bias_floats(job->args));
  range tasks = tasks_of(job->args, part);
  for (int64_t task = tasks.begin; task < tasks.end; task++) {
    h.index = task % heads;
    look_to(&h, job->grads, task + 1);
    attend(&h, job->grads, task / heads);
  }
}

static jo_status run_heads(const jo_attention_args *args, const jo_attention_grads *grads) {
  attention_job job = {.args = args, .grads = grads};
  int64_t rows = args->queries.total + args->keys.total;
  int64_t cost = rows * args->heads * args->head_width * (2 + args->keys.longest / LINE);
  int parts = (int)lesser(jo_cpu_parts(cost), args->queries.count * args->heads);
  if (parts == 0) return JO_OK;
  head sizes;
  if (!jo_cpu_scratch(&job.space, parts, lay_out(&sizes, &job, NULL))) return JO_NO_MEMORY;
  jo_cpu_run_flushing(attention_part, &job, parts);
  for (int part = 0; grads && grads->d_bias && part < parts; part++)
    add_scaled(grads->d_bias, slice_of(job.space, part), bias_floats(args), 1);
  return JO_OK;
}

static jo_status attention(const jo_attention_args *args) {
  if (args->queries.longest <= 1 && args->dropout.rate == 0 && !args->log_sums)
    return single_query_attention(args);
  return run_heads(args, NULL);
}

void PER_SET(install_attention)(jo_backend *table) {
  table->attention = attention;
  table->attention_backward = run_heads;
}
