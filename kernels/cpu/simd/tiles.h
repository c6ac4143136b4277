/* Small fp32 matrix products held in registers, shared by `product` and attention. */
#ifndef JO_CPU_TILES_H
#define JO_CPU_TILES_H

#include "kernels/cpu/simd/lanes.h"

#define look_ahead PER_SET(look_ahead)
#define multiply PER_SET(multiply)
#define multiply_rows PER_SET(multiply_rows)
#define transpose PER_SET(transpose)

/* A tile's sums take three quarters of the registers, of which AVX-512 has twice as many. */
enum { TILE_ROWS = 6, DOT_ROWS = 3, TILE_VECTORS = JO_LANES == 16 ? 4 : 2 };
#define TILE_COLUMNS (TILE_VECTORS * LANES)

#ifdef __AVX512F__
enum { HAS_PAIRED_TILES = true };
#else
enum { HAS_PAIRED_TILES = false };
#endif

/* Lines of memory that will be read soon, where the processor cannot foresee it. Tiles fetch them
 * one at a time between their multiplications: a burst would stall the arithmetic behind it. */
enum { MOST_LINES_AHEAD = 1024 };
typedef struct {
  int64_t count, done, each; /* listed, fetched, and to fetch in a tile */
  const char *lines[MOST_LINES_AHEAD];
} lookahead;

/* Lists rows of x, as far as there is room. Sizes count elements, and the first is x[at]. */
void look_ahead(lookahead *ahead, const void *x, jo_dtype dtype, int64_t at, int64_t rows,
                int64_t width, int64_t stride);

INLINE void forget_lines(lookahead *ahead) { ahead->count = ahead->done = ahead->each = 0; }

INLINE void fetch_within(lookahead *ahead, int64_t tiles) {
  ahead->each = divide_up(ahead->count, greater(1, tiles));
}

/* c [rows, columns] = a [rows, depth] b [depth, columns] + bias, added to c with `accumulate`. */
typedef struct {
  int64_t rows, columns, depth;
  const float *a, *b;
  float *c;
  int64_t a_row, b_row, c_row; /* floats from one row to the next */
  int64_t a_column;
  int64_t b_panel;   /* floats from one group of TILE_COLUMNS columns to the next */
  const float *bias; /* or NULL */
  bool accumulate;
  bool paired; /* each float of a and b is really two bf16, for a processor that multiplies those */
  lookahead *ahead;
} small_product;

/* `columns` is a multiple of LANES. */
void multiply(const small_product *product);

/* With b stored [columns, depth], by dot products of rows. Takes any sizes, and reads neither
 * a_column nor b_panel. */
void multiply_rows(const small_product *product);

/* to [columns, rows] from `from` [rows, columns]. */
void transpose(float *to, int64_t to_row, const float *from, int64_t from_row, int64_t rows,
               int64_t columns);

#endif
