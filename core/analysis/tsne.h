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

/* A map in the making. The caller takes its iterations one by one, and so can show progress. */
typedef struct jo_tsne jo_tsne;

/* From finite vectors [count, width], at least one. `coordinates` [2, count] outlives the map. */
jo_status jo_tsne_new(jo_tsne **out, float *coordinates, const float *vectors, int count, int width,
                      const jo_tsne_settings *settings);

/* Moves the coordinates by the next of `settings->iterations`. */
jo_status jo_tsne_iterate(jo_tsne *map);

/* KL(P || Q) of the coordinates as they are. */
jo_status jo_tsne_divergence(double *divergence, jo_tsne *map);

void jo_tsne_free(jo_tsne *map);

#endif
