/* What the descent of t-SNE asks of its two methods. Coordinates are [2, count]. */
#ifndef JO_TSNE_INTERNAL_H
#define JO_TSNE_INTERNAL_H

#include "core/tensor/error.h"

#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

/* One point's sums over the others, with w = 1 / (1 + distance²). */
typedef struct {
  float pull[2]; /* p w (y_i - y_j) */
  float push[2]; /* w² (y_i - y_j) */
  float weight;  /* w */
} jo_forces;

/* The joint affinities P: whole, or with `starts` only those of near neighbours, row by row. */
typedef struct {
  int count;
  float *values;
  int64_t *starts;
  int32_t *columns;
} jo_joint;

typedef struct {
  jo_status (*affinities)(jo_joint *joint, const float *vectors, int width, double perplexity);
  jo_status (*forces)(jo_forces *all, const jo_joint *joint, const float *coordinates);
} jo_tsne_method;

extern const jo_tsne_method jo_tsne_exact, jo_tsne_tree;

/* Fills in `push` and `weight`, taking each far group of points as one (Barnes and Hut, 1986). */
jo_status jo_tsne_repel(jo_forces *all, const float *coordinates, int count);

#endif
