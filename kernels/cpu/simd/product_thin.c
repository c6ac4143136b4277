/* A few rows against a transposed b, as in decoding. Packing b, the weights, would cost as much as
 * using them, so the roles are swapped: c^T = b^T a^T reads b once, where it lies, and packs a. */
#include "kernels/cpu/simd/operand.h"
#include "kernels/cpu/simd/product.h"
#include "kernels/cpu/simd/rows.h"

enum {
  MOST_ROWS_FOR_DOTS = 2 * DOT_ROWS,
  GROUP = 8 * TILE_ROWS, /* columns of c that are finished together */
  PACKED_FLOATS = 1 << 16,
  TURNED_FLOATS = GROUP * FEW_ROWS,
  WIDENED_FLOATS = TILE_ROWS * DEEPEST_PANEL,
  FIXED_FLOATS = PACKED_FLOATS + 2 * TURNED_FLOATS + WIDENED_FLOATS
};

typedef struct {
  const jo_product *p;
  int64_t block_depth;
  scratch space;
} thin_job;

typedef struct {
  const jo_product *p;
  range columns, depths;
  float *packed;         /* a^T, in panels */
  float *turned, *rows;  /* a group's sums, as [GROUP, lanes] and as [m, GROUP] */
  float *widened, *sums; /* of bf16: a sliver of b, and c as [m, the part's columns] */
  int64_t lanes, sums_row;
} thin_part;

/* Few lanes leave little time to fetch the weights, so those of a later sliver are asked for. */
static void look_past(lookahead *ahead, const thin_part *t, int64_t column) {
  const jo_product *p = t->p;
  range next = block_from(column + TILE_ROWS, TILE_ROWS, t->columns);
  forget_lines(ahead);
  look_ahead(ahead, p->b, p->input_dtype, next.begin * p->k + t->depths.begin, length_of(next),
             length_of(t->depths), p->k);
  fetch_within(ahead, divide_up(t->lanes, TILE_COLUMNS));
}

static void multiply_group(const thin_part *t, range group) {
  const jo_product *p = t->p;
  const int64_t depth = length_of(t->depths);
  const bool widen = p->input_dtype == JO_BF16;
  lookahead ahead;
  small_product step = {.columns = t->lanes,
                        .depth = depth,
                        .a_row = widen ? depth : p->k,
                        .a_column = 1,
                        .b = t->packed,
                        .b_row = TILE_COLUMNS,
                        .b_panel = depth * TILE_COLUMNS,
                        .c_row = t->lanes,
                        .ahead = &ahead};
  for (int64_t column = group.begin; column < group.end; column += TILE_ROWS) {
    int64_t at = column * p->k + t->depths.begin;
    step.rows = lesser(TILE_ROWS, group.end - column);
    for (int64_t i = 0; widen && i < step.rows; i++)
      load_floats(t->widened + i * depth, p->b, JO_BF16, at + i * p->k, depth);
    step.a = widen ? t->widened : (const float *)p->b + at;
    step.c = t->turned + (column - group.begin) * t->lanes;
    look_past(&ahead, t, column);
    multiply(&step);
  }
}

static void add_group_to_c(const thin_part *t, range group) {
  const jo_product *p = t->p;
  const int64_t width = length_of(group);
  const bool first = t->depths.begin == 0, last = t->depths.end == p->k;
  transpose(t->rows, GROUP, t->turned, t->lanes, width, round_up(p->m, 4));
  for (int64_t i = 0; i < p->m; i++) {
    float *row = t->rows + i * GROUP, buffer[GROUP];
    float *so_far = t->sums + i * t->sums_row + group.begin - t->columns.begin;
    int64_t at = i * p->n + group.begin;
    if (!first) add_scaled(row, so_far, width, 1);
    if (first && p->bias) add_scaled(row, p->bias + group.begin, width, 1);
    if (first && p->accumulate)
      add_scaled(row, floats_of(buffer, p->c, p->output_dtype, at, width), width, 1);
    if (last)
      store_floats(p->c, p->output_dtype, at, row, width);
    else
      store_floats(so_far, JO_F32, 0, row, width);
  }
}

static void swapped_part(const void *data, job_part part) {
  const thin_job *job = data;
  const jo_product *p = job->p;
  float *space = slice_of(job->space, part.index);
  thin_part t = {.p = p,
                 .columns = share_of(part, p->n, LINE),
                 .packed = space,
                 .turned = space + PACKED_FLOATS,
                 .rows = space + PACKED_FLOATS + TURNED_FLOATS,
                 .widened = space + FIXED_FLOATS - WIDENED_FLOATS,
                 .lanes = round_up(p->m, LANES)};
  bool narrow = p->output_dtype == JO_BF16;
  t.sums = narrow ? space + FIXED_FLOATS : (float *)p->c + t.columns.begin;
  t.sums_row = narrow ? length_of(t.columns) : p->n;
  const operand a = operand_of(p->a, p->input_dtype, p->m, p->k, true, false);
  for (int64_t k = 0; k < p->k; k += job->block_depth) {
    t.depths = block_from(k, job->block_depth, (range){0, p->k});
    pack_panels(t.packed, &a, t.depths, (range){0, p->m});
    for (int64_t column = t.columns.begin; column < t.columns.end; column += GROUP) {
      multiply_group(&t, block_from(column, GROUP, t.columns));
      add_group_to_c(&t, block_from(column, GROUP, t.columns));
    }
  }
}

/* With so few rows, most lanes of a tile would idle. */
static void dots_part(const void *data, job_part part) {
  const jo_product *p = data;
  range columns = share_of(part, p->n, LINE);
  multiply_rows(&(small_product){
      p->m, length_of(columns), p->k, p->a, (const float *)p->b + columns.begin * p->k,
      (float *)p->c + columns.begin, .a_row = p->k, .b_row = p->k, .c_row = p->n,
      .bias = p->bias ? p->bias + columns.begin : NULL, .accumulate = p->accumulate});
}

jo_status thin_product(const jo_product *p, int parts) {
  if (p->m <= MOST_ROWS_FOR_DOTS && p->input_dtype == JO_F32) {
    jo_cpu_run_flushing(dots_part, p, parts);
    return JO_OK;
  }
  int64_t deepest =
      lesser(DEEPEST_PANEL, PACKED_FLOATS / round_up(p->m, TILE_COLUMNS) / LINE * LINE);
  thin_job job = {p, .block_depth = even_depth(p->k, deepest)};
  int64_t sums = p->output_dtype == JO_BF16 ? p->m * round_up(p->n / parts + LINE, LINE) : 0;
  if (!jo_cpu_scratch(&job.space, parts, FIXED_FLOATS + sums)) return JO_NO_MEMORY;
  jo_cpu_run_flushing(swapped_part, &job, parts);
  return JO_OK;
}
