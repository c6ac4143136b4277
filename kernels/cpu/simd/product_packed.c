/* Large products. Each part owns a rectangle of c, so threads never wait for one another. It packs
 * a block of b that stays in the second-level cache, and passes slivers of a over it. */
#include "kernels/cpu/simd/product.h"
#include "kernels/cpu/simd/rows.h"
#include "kernels/cpu/simd/tiles.h"

enum {
  BLOCK_DEPTH = 256,
  BLOCK_COLUMNS = 256,
  BLOCK_ROWS = 2052, /* bounds the staging area for c */
  PACKED_ROWS = 8 * TILE_ROWS
};

typedef struct {
  jo_product p;
  int row_parts;
  bool private_sums;
  scratch space;
} product_job;

/* A part's working memory, in this order. */
enum {
  PACKED_B_FLOATS = BLOCK_DEPTH * BLOCK_COLUMNS,
  SLIVER_FLOATS = BLOCK_DEPTH * TILE_ROWS + LINE,
  PACKED_A_FLOATS = PACKED_ROWS / TILE_ROWS * SLIVER_FLOATS,
  FIXED_FLOATS = PACKED_B_FLOATS + PACKED_A_FLOATS
};

typedef enum { A, B } operand;

void pack_b(float *to, const jo_product *p, range depths, range columns) {
  float buffer[TILE_COLUMNS * DEEPEST_PANEL];
  int64_t depth = length_of(depths), width = length_of(columns);
  int64_t whole = width / TILE_COLUMNS * TILE_COLUMNS;
  if (whole < width) clear_floats(to + whole * depth, depth * TILE_COLUMNS);
  if (!p->transpose_b) {
    for (int64_t k = 0; k < depth; k++) {
      int64_t at = (depths.begin + k) * p->n + columns.begin;
      const float *row = floats_of(buffer, p->b, p->input_dtype, at, width);
      float *line = to + k * TILE_COLUMNS;
      for (int64_t j = 0; j < whole; j += TILE_COLUMNS)
        for (int64_t v = 0; v < TILE_COLUMNS; v += LANES)
          store(line + j * depth + v, load(row + j + v));
      if (whole < width) load_floats(line + whole * depth, row, JO_F32, whole, width - whole);
    }
    return;
  }
  for (int64_t j = 0; j < width; j += TILE_COLUMNS) {
    int64_t count = lesser(TILE_COLUMNS, width - j), at = (columns.begin + j) * p->k + depths.begin;
    if (p->input_dtype == JO_F32) {
      transpose(to + j * depth, TILE_COLUMNS, (const float *)p->b + at, p->k, count, depth);
      continue;
    }
    for (int64_t i = 0; i < count; i++)
      load_floats(buffer + i * depth, p->b, JO_BF16, at + i * p->k, depth);
    transpose(to + j * depth, TILE_COLUMNS, buffer, depth, count, depth);
  }
}

/* Slivers of [depth, TILE_ROWS] from a transposed a, whose stride would thrash the cache. */
static void pack_transposed_a(float *to, const jo_product *p, range depths, range rows) {
  enum { WIDER = 8 };
  float buffer[PACKED_ROWS];
  int64_t depth = length_of(depths), count = length_of(rows);
  for (int64_t k = 0; k < depth; k++) {
    int64_t at = (depths.begin + k) * p->m + rows.begin, i = 0;
    const float *from = floats_of(buffer, p->a, p->input_dtype, at, count);
    float *line = to + k * TILE_ROWS;
    /* One wider move is quicker than two exact ones. The next depth overwrites what is spare. */
    for (; i + WIDER <= count; i += TILE_ROWS, line += SLIVER_FLOATS)
      memcpy(line, from + i, WIDER * sizeof *from);
    if (i + TILE_ROWS == count) {
      memcpy(line, from + i, TILE_ROWS * sizeof *from);
      continue;
    }
    for (int64_t j = 0; i + j < count; j++)
      line[j / TILE_ROWS * SLIVER_FLOATS + j % TILE_ROWS] = from[i + j];
  }
}

/* A block of an operand: `across` is rows of a or columns of b. */
typedef struct {
  operand which;
  range depths, across;
} block;

/* Lists one of several equal shares of the block. */
static void look_to(lookahead *ahead, const jo_product *p, block next, job_part share) {
  bool of_b = next.which == B, depth_is_inner = of_b ? p->transpose_b : !p->transpose_a;
  range outer = depth_is_inner ? next.across : next.depths;
  range inner = depth_is_inner ? next.depths : next.across;
  int64_t stride = depth_is_inner ? p->k : of_b ? p->n : p->m;
  range rows = share_of(share, length_of(outer), 1);
  look_ahead(ahead, of_b ? p->b : p->a, p->input_dtype,
             (outer.begin + rows.begin) * stride + inner.begin, length_of(rows), length_of(inner),
             stride);
}

/* Completes `step`, which has its b and c, with each group of rows of a in turn. */
static void pass_slivers(small_product step, float *packed, const jo_product *p, range depths,
                         range rows, block next_b) {
  int64_t group = p->transpose_a ? PACKED_ROWS : TILE_ROWS;
  job_part sliver = {0, (int)divide_up(length_of(rows), TILE_ROWS)};
  lookahead ahead;
  step.ahead = &ahead;
  step.a_row = p->transpose_a ? 1 : step.depth;
  step.a_column = p->transpose_a ? TILE_ROWS : 1;
  for (int64_t first = rows.begin; first < rows.end; first += group) {
    range these = block_from(first, group, rows);
    if (p->transpose_a)
      pack_transposed_a(packed, p, depths, these);
    else
      for (int64_t i = 0; i < length_of(these); i++)
        load_floats(packed + i * step.depth, p->a, p->input_dtype,
                    (first + i) * p->k + depths.begin, step.depth);
    block next_a = {A, depths, block_from(these.end, group, rows)};
    for (int64_t i = 0; i < length_of(these); i += TILE_ROWS, sliver.index++) {
      forget_lines(&ahead);
      look_to(&ahead, p, next_a, (job_part){(int)(i / TILE_ROWS), (int)(group / TILE_ROWS)});
      look_to(&ahead, p, next_b, sliver);
      fetch_within(&ahead, divide_up(step.columns, TILE_COLUMNS));
      step.rows = lesser(TILE_ROWS, length_of(these) - i);
      step.a = packed + i / TILE_ROWS * SLIVER_FLOATS;
      multiply(&step);
      step.c += step.rows * step.c_row;
    }
  }
}

/* Tiles write whole vectors of fp32; any other c is summed in scratch memory first. */
static bool is_staged(const product_job *job, int64_t width) {
  return job->private_sums || job->p.output_dtype != JO_F32 || width % LANES != 0;
}

static void multiply_block(const product_job *job, float *space, range rows, range columns,
                           range next_columns) {
  const jo_product *p = &job->p;
  const range all_depths = {0, p->k};
  const int64_t block_depth = even_depth(p->k, BLOCK_DEPTH);
  int64_t width = length_of(columns), corner = rows.begin * p->n + columns.begin;
  bool staged = is_staged(job, width);
  float bias[BLOCK_COLUMNS] = {0};
  if (p->bias) load_floats(bias, p->bias, JO_F32, columns.begin, width);
  small_product step = {.columns = round_up(width, LANES),
                        .b = space,
                        .b_row = TILE_COLUMNS,
                        .c = staged ? space + FIXED_FLOATS : (float *)p->c + corner,
                        .c_row = staged ? round_up(width, LANES) : p->n,
                        .bias = p->bias ? bias : NULL,
                        .accumulate = p->accumulate};
  for (int64_t i = 0; staged && p->accumulate && i < length_of(rows); i++)
    load_floats(step.c + i * step.c_row, p->c, p->output_dtype, corner + i * p->n, width);
  for (int64_t k = 0; k < p->k; k += block_depth) {
    range depths = block_from(k, block_depth, all_depths);
    step.depth = length_of(depths);
    step.b_panel = step.depth * TILE_COLUMNS;
    pack_b(space, p, depths, columns);
    bool last = depths.end == p->k;
    block next_b = {B, block_from(last ? 0 : depths.end, block_depth, all_depths),
                    last ? next_columns : columns};
    pass_slivers(step, space + PACKED_B_FLOATS, p, depths, rows, next_b);
    step.bias = NULL;
    step.accumulate = true;
  }
  for (int64_t i = 0; staged && i < length_of(rows); i++)
    store_floats(p->c, p->output_dtype, corner + i * p->n, step.c + i * step.c_row, width);
}

static void packed_part(const void *data, job_part part) {
  const product_job *job = data;
  int down = job->row_parts;
  range rows = share_of((job_part){part.index % down, down}, job->p.m, TILE_ROWS);
  range columns =
      share_of((job_part){part.index / down, part.count / down}, job->p.n, TILE_COLUMNS);
  for (int64_t row = rows.begin; row < rows.end; row += BLOCK_ROWS)
    for (int64_t column = columns.begin; column < columns.end; column += BLOCK_COLUMNS)
      multiply_block(job, slice_of(job->space, part.index), block_from(row, BLOCK_ROWS, rows),
                     block_from(column, BLOCK_COLUMNS, columns),
                     block_from(column + BLOCK_COLUMNS, BLOCK_COLUMNS, columns));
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

jo_status packed_product(const jo_product *p, int parts) {
  product_job job = {.p = *p, .row_parts = best_row_parts(p, parts)};
  /* So that rows which cores share are written once, and not for each block of the depth. */
  job.private_sums = job.row_parts < parts && p->k > 2 * (int64_t)BLOCK_DEPTH;
  int64_t rows = lesser(BLOCK_ROWS, round_up(divide_up(p->m, job.row_parts), TILE_ROWS));
  int64_t staging = is_staged(&job, p->n) ? rows * lesser(BLOCK_COLUMNS, round_up(p->n, LANES)) : 0;
  if (!jo_cpu_scratch(&job.space, parts, FIXED_FLOATS + staging)) return JO_NO_MEMORY;
  jo_cpu_run_flushing(packed_part, &job, parts);
  return JO_OK;
}
