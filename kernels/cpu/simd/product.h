/* The ways to a product, for m, n, k > 0. */
#ifndef JO_CPU_PRODUCT_H
#define JO_CPU_PRODUCT_H

#include "kernels/cpu/simd/lanes.h"

#define packed_product PER_SET(packed_product)
#define thin_product PER_SET(thin_product)

enum { FEW_ROWS = 160 };

/* The depth of blocks that cut `total` evenly, with none over `most`, a multiple of LINE. */
INLINE int64_t even_depth(int64_t total, int64_t most) {
  return round_up(divide_up(total, divide_up(total, most)), LINE);
}

/* `paired` multiplies bf16 as it is, with the processor's instruction for pairs. */
jo_status packed_product(const jo_product *p, int parts, bool paired);

/* For up to FEW_ROWS rows against a transposed b. */
jo_status thin_product(const jo_product *p, int parts);

#endif
