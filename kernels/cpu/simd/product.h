/* The ways to a product, for m, n, k > 0. */
#ifndef JO_CPU_PRODUCT_H
#define JO_CPU_PRODUCT_H

#include "kernels/cpu/simd/lanes.h"

#define pack_b PER_SET(pack_b)
#define packed_product PER_SET(packed_product)
#define thin_product PER_SET(thin_product)

enum { DEEPEST_PANEL = 512, FEW_ROWS = 160 };

/* The depth of blocks that cut `total` evenly, with none over `most`, a multiple of LINE. */
INLINE int64_t even_depth(int64_t total, int64_t most) {
  return round_up(divide_up(total, divide_up(total, most)), LINE);
}

/* A block of b as panels of [depth, TILE_COLUMNS], with zeros after the last column. */
void pack_b(float *to, const jo_product *p, range depths, range columns);

jo_status packed_product(const jo_product *p, int parts);

/* For up to FEW_ROWS rows against a transposed b. */
jo_status thin_product(const jo_product *p, int parts);

#endif
