#include "kernels/cpu/simd/tiles.h"

#ifdef __AVX512F__
#include <immintrin.h>
#endif

#define UNROLLED _Pragma("GCC unroll 8")

void look_ahead(lookahead *ahead, const void *x, jo_dtype dtype, int64_t at, int64_t rows,
                int64_t width, int64_t stride) {
  if (width <= 0 || rows <= 0) return;
  const int64_t size = bytes_of(dtype);
  const char *first = (const char *)x + at * size;
  int64_t lines = divide_up((int64_t)((uintptr_t)first % LINE_BYTES) + width * size, LINE_BYTES);
  int64_t count = ahead->count;
  for (int64_t row = 0; row < rows && count + lines <= MOST_LINES_AHEAD; row++)
    for (int64_t line = 0; line < lines; line++)
      ahead->lines[count++] = first + row * stride * size + line * LINE_BYTES;
  ahead->count = count;
}

/* In assembly, so that the rest of the file runs on an AVX-512 processor without the instruction.
 */
INLINE vec add_pairs(vec sum, const float *a, vec b) {
#ifdef __AVX512F__
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(b), "v"(_mm512_set1_ps(*a)));
#else
  (void)a, (void)b;
#endif
  return sum;
}

INLINE void add_outer_product(vec sums[TILE_ROWS][TILE_VECTORS], const float *a, int64_t a_row,
                              const float *b, int rows, int vectors, bool paired) {
  vec across[TILE_VECTORS];
  UNROLLED for (int j = 0; j < vectors; j++) across[j] = load(b + j * LANES);
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] =
        paired ? add_pairs(sums[i][j], a + i * a_row, across[j])
               : sums[i][j] + a[i * a_row] * across[j];
  }
}

/* The loops over the depth stay rolled: unrolled, GCC reorders them into dependent chains. */
INLINE void tile(const small_product *p, int64_t row, int64_t column, int rows, int vectors,
                 bool paired) {
  const int64_t a_row = p->a_row, a_column = p->a_column, b_row = p->b_row, c_row = p->c_row;
  const float *a = p->a + row * a_row, *b = p->b + column / TILE_COLUMNS * p->b_panel;
  const float *const b_end = b + p->depth * b_row;
  float *c = p->c + row * c_row + column;
  vec sums[TILE_ROWS][TILE_VECTORS];
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int j = 0; j < vectors; j++) {
      sums[i][j] = p->bias ? load(p->bias + column + j * LANES) : splat(0);
      if (j * LANES % LINE == 0) __builtin_prefetch(c + i * c_row + j * LANES, 1);
    }
  }
  lookahead *ahead = p->ahead;
  const int64_t fetched = lesser(lesser(ahead->each, ahead->count - ahead->done), p->depth);
  if (fetched > 0) {
    const char *const *line = ahead->lines + ahead->done, *const *last = line + fetched;
    const int64_t gap = (int32_t)p->depth / (int32_t)fetched * b_row;
    ahead->done += fetched;
    for (; line < last; line++) {
      __builtin_prefetch(*line, 0, 2);
      const float *const pause = b + gap;
      do {
        add_outer_product(sums, a, a_row, b, rows, vectors, paired);
        a += a_column;
        b += b_row;
      } while (b != pause);
    }
  }
  for (; b != b_end; a += a_column, b += b_row)
    add_outer_product(sums, a, a_row, b, rows, vectors, paired);
  const bool accumulate = p->accumulate;
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int j = 0; j < vectors; j++) {
      float *to = c + i * c_row + j * LANES;
      store(to, accumulate ? load(to) + sums[i][j] : sums[i][j]);
    }
  }
}

INLINE void tiles_across(const small_product *p, int64_t row, int rows, bool paired) {
  int64_t column = 0;
  for (; column + TILE_COLUMNS <= p->columns; column += TILE_COLUMNS)
    tile(p, row, column, rows, TILE_VECTORS, paired);
  int64_t vectors = (p->columns - column) / LANES;
  if (vectors == 1) tile(p, row, column, rows, 1, paired);
  if (TILE_VECTORS == 4 && vectors == 2) tile(p, row, column, rows, 2, paired);
  if (TILE_VECTORS == 4 && vectors == 3) tile(p, row, column, rows, TILE_VECTORS - 1, paired);
}

INLINE void tiles_down(const small_product *p, bool paired) {
  for (int64_t row = 0; row < p->rows; row += TILE_ROWS) {
    switch (p->rows - row) {
    case 1: tiles_across(p, row, 1, paired); break;
    case 2: tiles_across(p, row, 2, paired); break;
    case 3: tiles_across(p, row, 3, paired); break;
    case 4: tiles_across(p, row, 4, paired); break;
    case 5: tiles_across(p, row, 5, paired); break;
    default: tiles_across(p, row, TILE_ROWS, paired);
    }
  }
}

void multiply(const small_product *product) {
  if (HAS_PAIRED_TILES && product->paired)
    tiles_down(product, true);
  else
    tiles_down(product, false);
}

/* `rows` rows of a against four rows of b, of which the first `columns` count. */
INLINE void dot_tile(const small_product *p, const float *const b[4], int64_t row, int64_t column,
                     int rows) {
  const float *a = p->a + row * p->a_row;
  const int64_t a_row = p->a_row, whole = p->depth / LANES * LANES;
  vec sums[DOT_ROWS][4] = {0};
  for (int64_t k = 0; k < whole; k += LANES) {
    vec down[DOT_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) down[i] = load(a + i * a_row + k);
    UNROLLED for (int j = 0; j < 4; j++) {
      vec across = load(b[j] + k);
      UNROLLED for (int i = 0; i < rows; i++) sums[i][j] += down[i] * across;
    }
  }
  quad dots[DOT_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) dots[i] = sums_of_lanes(sums[i]);
  for (int64_t k = whole; k < p->depth; k++) {
    quad across = {b[0][k], b[1][k], b[2][k], b[3][k]};
    UNROLLED for (int i = 0; i < rows; i++) dots[i] += a[i * a_row + k] * across;
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    float *c = p->c + (row + i) * p->c_row + column;
    if (column + 4 <= p->columns) {
      if (p->bias) dots[i] += load_quad(p->bias + column);
      store_quad(c, p->accumulate ? load_quad(c) + dots[i] : dots[i]);
      continue;
    }
    for (int j = 0; j < 3 && column + j < p->columns; j++)
      c[j] = dots[i][j] + (p->bias ? p->bias[column + j] : 0) + (p->accumulate ? c[j] : 0);
  }
}

void multiply_rows(const small_product *product) {
  for (int64_t column = 0; column < product->columns; column += 4) {
    const float *b[4];
    for (int j = 0; j < 4; j++)
      b[j] = product->b + lesser(column + j, product->columns - 1) * product->b_row;
    for (int64_t row = 0; row < product->rows; row += DOT_ROWS) {
      switch (product->rows - row) {
      case 1: dot_tile(product, b, row, column, 1); break;
      case 2: dot_tile(product, b, row, column, 2); break;
      default: dot_tile(product, b, row, column, DOT_ROWS);
      }
    }
  }
}

void transpose(float *to, int64_t to_row, const float *from, int64_t from_row, int64_t rows,
               int64_t columns) {
  int64_t whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
  for (int64_t row = 0; row < whole_rows; row += 4)
    for (int64_t column = 0; column < whole_columns; column += 4) {
      quad block[4];
      UNROLLED for (int i = 0; i < 4; i++) block[i] =
          load_quad(from + (row + i) * from_row + column);
      transpose_quads(block);
      UNROLLED for (int i = 0; i < 4; i++) store_quad(to + (column + i) * to_row + row, block[i]);
    }
  for (int64_t row = whole_columns < columns ? 0 : whole_rows; row < rows; row++)
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; column++)
      to[column * to_row + row] = from[row * from_row + column];
}
