#include "kernels/cpu/simd/operand.h"
#include "kernels/cpu/simd/rows.h"

typedef uint32_t word __attribute__((may_alias));

operand operand_of(const void *values, jo_dtype dtype, int64_t across, int64_t depth,
                   bool depth_is_inner, bool paired) {
  if (!depth_is_inner) return (operand){values, dtype, depth, across, false, paired};
  /* Such pairs already lie together, and are moved as if they were floats. */
  if (paired) return (operand){values, JO_F32, across, depth / 2, true, false};
  return (operand){values, dtype, across, depth, true, false};
}

/* The words at one depth, where that is the outer axis. */
INLINE const float *words_at(float *buffer, const operand *x, int64_t depth, range across) {
  const int64_t count = length_of(across);
  if (!x->rows_are_paired)
    return floats_of(buffer, x->values, x->dtype, depth * x->stride + across.begin, count);
  const uint16_t *even = (const uint16_t *)x->values + 2 * depth * x->stride + across.begin;
  word *pairs = (word *)buffer;
  if (2 * depth + 1 == x->rows) {
    for (int64_t i = 0; i < count; i++) pairs[i] = even[i];
    return buffer;
  }
  const uint16_t *odd = even + x->stride;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) pairs[i] = even[i] | (uint32_t)odd[i] << 16;
  return buffer;
}

void pack_panels(float *to, const operand *b, range depths, range columns) {
  float buffer[TILE_COLUMNS * DEEPEST_PANEL];
  int64_t depth = length_of(depths), width = length_of(columns);
  int64_t whole = width / TILE_COLUMNS * TILE_COLUMNS;
  if (whole < width) clear_floats(to + whole * depth, depth * TILE_COLUMNS);
  if (!b->depth_is_inner) {
    for (int64_t k = 0; k < depth; k++) {
      const float *row = words_at(buffer, b, depths.begin + k, columns);
      float *line = to + k * TILE_COLUMNS;
      for (int64_t j = 0; j < whole; j += TILE_COLUMNS)
        for (int64_t v = 0; v < TILE_COLUMNS; v += LANES)
          store(line + j * depth + v, load(row + j + v));
      if (whole < width) load_floats(line + whole * depth, row, JO_F32, whole, width - whole);
    }
    return;
  }
  for (int64_t j = 0; j < width; j += TILE_COLUMNS) {
    int64_t count = lesser(TILE_COLUMNS, width - j);
    int64_t at = (columns.begin + j) * b->stride + depths.begin;
    if (b->dtype == JO_F32) {
      transpose(to + j * depth, TILE_COLUMNS, (const float *)b->values + at, b->stride, count,
                depth);
      continue;
    }
    for (int64_t i = 0; i < count; i++)
      load_floats(buffer + i * depth, b->values, JO_BF16, at + i * b->stride, depth);
    transpose(to + j * depth, TILE_COLUMNS, buffer, depth, count, depth);
  }
}

void pack_slivers(float *to, const operand *a, range depths, range rows) {
  enum { WIDER = 8 };
  float buffer[PACKED_ROWS];
  int64_t depth = length_of(depths), count = length_of(rows);
  if (a->depth_is_inner) {
    for (int64_t i = 0; i < count; i++)
      load_floats(to + i / TILE_ROWS * SLIVER_FLOATS + i % TILE_ROWS * depth, a->values, a->dtype,
                  (rows.begin + i) * a->stride + depths.begin, depth);
    return;
  }
  for (int64_t k = 0; k < depth; k++) {
    const float *from = words_at(buffer, a, depths.begin + k, rows);
    float *line = to + k * TILE_ROWS;
    int64_t i = 0;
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

void look_to(lookahead *ahead, const operand *x, range depths, range across, job_part share) {
  range outer = x->depth_is_inner ? across : depths, inner = x->depth_is_inner ? depths : across;
  if (x->rows_are_paired) outer = (range){2 * outer.begin, lesser(2 * outer.end, x->rows)};
  range rows = share_of(share, greater(0, length_of(outer)), 1);
  look_ahead(ahead, x->values, x->dtype, (outer.begin + rows.begin) * x->stride + inner.begin,
             length_of(rows), length_of(inner), x->stride);
}
