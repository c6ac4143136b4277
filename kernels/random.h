/* Counter-based randomness, the same on every back end: bits are a function of key and index. */
#ifndef JO_KERNELS_RANDOM_H
#define JO_KERNELS_RANDOM_H

#include "kernels/types.h"

#ifdef __CUDACC__
#define JO_FORMULA static inline __host__ __device__
#else
#define JO_FORMULA static inline __attribute__((always_inline))
#endif

JO_FORMULA uint32_t jo_mix32(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

/* 32-bit arithmetic alone, so that loops over it vectorise. Each half of the key enters its own
 * round, so two streams are not shifted copies of each other. */
JO_FORMULA uint32_t jo_random_bits(uint64_t key, uint32_t index) {
  return jo_mix32(jo_mix32(index + (uint32_t)key) ^ (uint32_t)(key >> 32));
}

/* An independent key for sub-stream `label` of `key`. */
JO_FORMULA uint64_t jo_random_fold(uint64_t key, uint64_t label) {
  uint64_t x = (key ^ (key >> 29)) * 0xd1342543de82ef95ULL + (label + 1) * 0x9e3779b97f4a7c15ULL;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

/* In [0, 1), on a grid of 2^-24. */
JO_FORMULA float jo_random_uniform(uint64_t key, uint32_t index) {
  return (float)(int32_t)(jo_random_bits(key, index) >> 8) * 0x1p-24F;
}

/* In (0, 1], with all 32 bits where it is small. */
JO_FORMULA float jo_random_fine(uint64_t key, uint32_t index) {
  return ((float)jo_random_bits(key, index) + 0.5F) * 0x1p-32F;
}

JO_FORMULA bool jo_dropout_keeps(jo_dropout dropout, uint32_t index) {
  return jo_random_uniform(dropout.key, index) >= dropout.rate;
}

#endif
