/* A product's operands, read as the 32-bit words that a tile multiplies: floats, or pairs of bf16
 * that are neighbours in the depth. Depths here count words. */
#ifndef JO_CPU_OPERAND_H
#define JO_CPU_OPERAND_H

#include "kernels/cpu/simd/tiles.h"

#define operand_of PER_SET(operand_of)
#define pack_panels PER_SET(pack_panels)
#define pack_slivers PER_SET(pack_slivers)
#define look_to PER_SET(look_to)

enum {
  DEEPEST_PANEL = 512,
  DEEPEST_SLIVER = 256,
  SLIVER_FLOATS = DEEPEST_SLIVER * TILE_ROWS + LINE,
  PACKED_ROWS = 8 * TILE_ROWS
};

typedef struct {
  const void *values;
  jo_dtype dtype;
  int64_t rows, stride; /* as stored */
  bool depth_is_inner;
  bool rows_are_paired;
} operand;

/* `across` is the rows of a or the columns of b. To be paired, an inner depth must be even. */
operand operand_of(const void *values, jo_dtype dtype, int64_t across, int64_t depth,
                   bool depth_is_inner, bool paired);

/* A block as panels of [depth, TILE_COLUMNS], with zeros after the last column. */
void pack_panels(float *to, const operand *b, range depths, range columns);

/* Up to PACKED_ROWS rows as slivers, SLIVER_FLOATS apart. Each is [TILE_ROWS, depth] if the depth
 * is inner, and otherwise [depth, TILE_ROWS]. */
void pack_slivers(float *to, const operand *a, range depths, range rows);

/* Lists one of several equal shares of a block. */
void look_to(lookahead *ahead, const operand *x, range depths, range across, job_part share);

#endif
