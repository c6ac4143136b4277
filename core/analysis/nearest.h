/* Every point's nearest neighbours, by matrix products over all pairs. */
#ifndef JO_NEAREST_H
#define JO_NEAREST_H

#include "core/tensor/error.h"

/* Finite vectors [count, width] on the host -> neighbours [count, each], with 0 < each < count.
 * A row leaves its own point out, and is in order of index. Distances are Euclidean, in fp32. */
jo_status jo_nearest(int32_t *neighbours, int each, const float *vectors, int count, int width);

#ifndef JO_FFI
/* Of two int32_t, for qsort and bsearch. */
int jo_compare_indices(const void *a, const void *b);
#endif

#endif
