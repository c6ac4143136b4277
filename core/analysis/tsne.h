/* t-SNE (van der Maaten and Hinton, 2008), on the host. */
#ifndef JO_TSNE_H
#define JO_TSNE_H

#include "core/tensor/error.h"

typedef struct {
  double perplexity; /* lowered to a third of the other points where they are few */
  double early_rate, rate;
  double exaggeration;
  int iterations;
  int seed;
  bool exact; /* over all pairs, in time and memory that grow as n² */
} jo_tsne_settings;

/* Finite vectors [count, width], at least one -> coordinates [2, count], and KL(P || Q). */
jo_status jo_tsne(float *coordinates, double *divergence, const float *vectors, int count,
                  int width, const jo_tsne_settings *settings);

#endif
