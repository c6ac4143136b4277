/* Large products. Each part owns a rectangle of c, so threads never wait for one another. It packs
 * a block of b that stays in the second-level cache, and passes slivers of a over it. */
#include "kernels/cpu/simd/operand.h"
#include "kernels/cpu/simd/product.h"
#include "kernels/cpu/simd/rows.h"

enum {
  BLOCK_DEPTH = DEEPEST_SLIVER,
  BLOCK_COLUMNS = 256,
  BLOCK_ROWS = 2052 /* bounds the staging area for c */
};

typedef struct {
  jo_product p;
  operand a, b;
  int64_t depth; /* in words */
  bool paired, private_sums;
  int row_parts;
  scratch space;
} product_job;

/* A part's working memory, in this order. */
enum {
  PACKED_B_FLOATS = BLOCK_DEPTH * BLOCK_COLUMNS,
  PACKED_A_FLOATS = PACKED_ROWS / TILE_ROWS * SLIVER_FLOATS,
  FIXED_FLOATS = PACKED_B_FLOATS + PACKED_A_FLOATS
};

typedef struct {
  range rows, columns, depths;
} block;

/* Tiles write whole vectors of fp32; any other c is summed in scratch memory first. */
static bool is_staged(const product_job *job, int64_t width) {
  return job->private_sums || job->p.output_dtype != JO_F32 || width % LANES != 0;
}

/* Where one block is the whole depth, a sliver's sums leave at once and the next takes their place.
 */
static bool keeps_sums(const product_job *job) { return job->depth > BLOCK_DEPTH; }

static void multiply_sliver(const product_job *job, small_product *step, float *staging, block at,
                            int64_t row) {
  const jo_product *p = &job->p;
  const int64_t width = length_of(at.columns), corner = row * p->n + at.columns.begin;
  if (!is_staged(job, width)) {
    step->c = (float *)p->c + corner;
    step->c_row = p->n;
    multiply(step);
    return;
  }
  step->c_row = step->columns;
  step->c = staging + (keeps_sums(job) ? (row - at.rows.begin) * step->c_row : 0);
  for (int64_t i = 0; at.depths.begin == 0 && p->accumulate && i < step->rows; i++)
    load_floats(step->c + i * step->c_row, p->c, p->output_dtype, corner + i * p->n, width);
  multiply(step);
  for (int64_t i = 0; at.depths.end == job->depth && i < step->rows; i++)
    store_floats(p->c, p->output_dtype, corner + i * p->n, step->c + i * step->c_row, width);
}

/* Packs the block of b, and passes each group of rows of a over it. */
static void multiply_block(const product_job *job, float *space, block at, block next) {
  const jo_product *p = &job->p;
  const bool unstages = at.depths.end == job->depth && is_staged(job, length_of(at.columns));
  const bool by_rows = job->a.depth_is_inner, first = at.depths.begin == 0;
  const int64_t group = by_rows ? TILE_ROWS : PACKED_ROWS, depth = length_of(at.depths);
  float bias[BLOCK_COLUMNS] = {0}, *slivers = space + PACKED_B_FLOATS;
  if (p->bias) load_floats(bias, p->bias, JO_F32, at.columns.begin, length_of(at.columns));
  lookahead ahead;
  small_product step = {.columns = round_up(length_of(at.columns), LANES),
                        .depth = depth,
                        .a_row = by_rows ? depth : 1,
                        .a_column = by_rows ? 1 : TILE_ROWS,
                        .b = space,
                        .b_row = TILE_COLUMNS,
                        .b_panel = depth * TILE_COLUMNS,
                        .bias = first && p->bias ? bias : NULL,
                        .accumulate = !first || p->accumulate,
                        .paired = job->paired,
                        .ahead = &ahead};
  pack_panels(space, &job->b, at.depths, at.columns);
  job_part sliver = {0, (int)divide_up(length_of(at.rows), TILE_ROWS)};
  for (int64_t row = at.rows.begin; row < at.rows.end; row += group) {
    range these = block_from(row, group, at.rows);
    pack_slivers(slivers, &job->a, at.depths, these);
    for (int64_t i = 0; i < length_of(these); i += TILE_ROWS, sliver.index++) {
      step.rows = lesser(TILE_ROWS, length_of(these) - i);
      forget_lines(&ahead);
      look_to(&ahead, &job->a, at.depths, block_from(these.end, group, at.rows),
              (job_part){(int)(i / TILE_ROWS), (int)(group / TILE_ROWS)});
      look_to(&ahead, &job->b, next.depths, next.columns, sliver);
      if (unstages)
        look_ahead(&ahead, p->c, p->output_dtype, (row + i) * p->n + at.columns.begin, step.rows,
                   length_of(at.columns), p->n);
      fetch_within(&ahead, divide_up(step.columns, TILE_COLUMNS));
      step.a = slivers + i / TILE_ROWS * SLIVER_FLOATS;
      multiply_sliver(job, &step, space + FIXED_FLOATS, at, row + i);
    }
  }
}

/* Blocks go through the depth first, and then along the part's columns. */
static block block_after(const product_job *job, block at, range columns) {
  const bool deeper = at.depths.end < job->depth;
  if (!deeper) at.columns = block_from(at.columns.end, BLOCK_COLUMNS, columns);
  at.depths = block_from(deeper ? at.depths.end : 0, even_depth(job->depth, BLOCK_DEPTH),
                         (range){0, job->depth});
  return at;
}

static void packed_part(const void *data, job_part part) {
  const product_job *job = data;
  int down = job->row_parts;
  range rows = share_of((job_part){part.index % down, down}, job->p.m, TILE_ROWS);
  range columns =
      share_of((job_part){part.index / down, part.count / down}, job->p.n, TILE_COLUMNS);
  for (int64_t row = rows.begin; row < rows.end; row += BLOCK_ROWS) {
    block at = {.rows = block_from(row, BLOCK_ROWS, rows),
                .columns = {0, columns.begin},
                .depths = {0, job->depth}};
    at = block_after(job, at, columns);
    while (length_of(at.columns) > 0) {
      block next = block_after(job, at, columns);
      multiply_block(job, slice_of(job->space, part.index), at, next);
      at = next;
    }
  }
}

/* The grid whose largest rectangle costs least. Where two cores write the same rows, each one's
 * prefetcher runs on into the other's lines and takes them away. */
static int best_row_parts(const jo_product *p, int parts) {
  enum { COST_OF_FETCHING = 16, COST_OF_SHARING_A_ROW = 160 * BLOCK_DEPTH };
  int best = 1;
  int64_t least = INT64_MAX;
  for (int down = 1; down <= parts; down++) {
    if (parts % down) continue;
    int64_t rows = round_up(divide_up(p->m, down), TILE_ROWS);
    int64_t columns = round_up(divide_up(p->n, parts / down), TILE_COLUMNS);
    int64_t fetched = columns + rows * divide_up(columns, BLOCK_COLUMNS);
    int64_t cost = p->k * (rows * columns + COST_OF_FETCHING * fetched);
    if (down < parts) cost += COST_OF_SHARING_A_ROW * rows;
    if (cost > least) continue;
    least = cost;
    best = down;
  }
  return best;
}

jo_status packed_product(const jo_product *p, int parts, bool paired) {
  product_job job = {.p = *p,
                     .a = operand_of(p->a, p->input_dtype, p->m, p->k, !p->transpose_a, paired),
                     .b = operand_of(p->b, p->input_dtype, p->n, p->k, p->transpose_b, paired),
                     .depth = paired ? divide_up(p->k, 2) : p->k,
                     .paired = paired,
                     .row_parts = best_row_parts(p, parts)};
  /* So that rows which cores share are written once, and not for each block of the depth. */
  job.private_sums = job.row_parts < parts && job.depth > 2 * (int64_t)BLOCK_DEPTH;
  int64_t rows = lesser(BLOCK_ROWS, round_up(divide_up(p->m, job.row_parts), TILE_ROWS));
  if (!keeps_sums(&job)) rows = TILE_ROWS;
  int64_t staging = is_staged(&job, p->n) ? rows * lesser(BLOCK_COLUMNS, round_up(p->n, LANES)) : 0;
  if (!jo_cpu_scratch(&job.space, parts, FIXED_FLOATS + staging)) return JO_NO_MEMORY;
  jo_cpu_run_flushing(packed_part, &job, parts);
  return JO_OK;
}
