/* t-SNE of many points (van der Maaten, 2014): only near neighbours attract one another. */
#include "core/analysis/affinities_internal.h"
#include "core/analysis/nearest.h"
#include "core/analysis/tsne_internal.h"
#include "core/tensor/interrupt.h"

#include <math.h>
#include <stdlib.h>

enum { NEIGHBOURS_PER_PERPLEXITY = 3, MOST_NEIGHBOURS_IN_ALL = 30000000, ROWS_PER_POLL = 1024 };

/* Each point's `each` neighbours, in rising order, and how likely it is to pick them. */
typedef struct {
  int count, each;
  const int32_t *neighbours;
  float *chances;
} choices;

static jo_status weigh_neighbours(const choices *c, const float *vectors, int width,
                                  double perplexity) {
  JO_FREED double *scratch = NULL;
  JO_TRY(JO_ALLOCATE(scratch, (size_t)ROWS_PER_POLL * c->each));
  for (int first = 0; first < c->count; first += ROWS_PER_POLL) {
    JO_TRY(jo_interrupt_poll());
    int end = c->count - first < ROWS_PER_POLL ? c->count : first + ROWS_PER_POLL;
#pragma omp parallel for schedule(static)
    for (int i = first; i < end; i++) {
      double *distances = scratch + (size_t)(i - first) * c->each;
      const int32_t *others = c->neighbours + (size_t)i * c->each;
      for (int j = 0; j < c->each; j++)
        distances[j] = jo_squared_distance(vectors + (size_t)i * width,
                                           vectors + (size_t)others[j] * width, width);
      jo_fit_gaussian(c->chances + (size_t)i * c->each, distances, c->each, perplexity);
    }
  }
  return JO_OK;
}

/* Where `from` lists `to`, or NULL. */
static const int32_t *find_choice(const choices *c, int32_t from, int32_t to) {
  return bsearch(&to, c->neighbours + (size_t)from * c->each, (size_t)c->each, sizeof to,
                 jo_compare_indices);
}

/* A row holds the point's own neighbours, and then those that chose it unreturned. */
static jo_status join(jo_joint *joint, const choices *c) {
  const int64_t all = (int64_t)c->count * c->each;
  JO_FREED int32_t *unreturned = NULL;
  JO_TRY(JO_ALLOCATE(unreturned, c->count));
  JO_TRY(JO_ALLOCATE(joint->starts, c->count + 1));
  for (int64_t at = 0; at < all; at++)
    unreturned[c->neighbours[at]] += !find_choice(c, c->neighbours[at], (int32_t)(at / c->each));
  for (int i = 0; i < c->count; i++)
    joint->starts[i + 1] = joint->starts[i] + c->each + unreturned[i];
  JO_TRY(JO_ALLOCATE(joint->columns, joint->starts[c->count]));
  JO_TRY(JO_ALLOCATE(joint->values, joint->starts[c->count]));
  for (int64_t at = 0; at < all; at++) {
    int32_t from = (int32_t)(at / c->each), to = c->neighbours[at];
    const int32_t *back = find_choice(c, to, from);
    float sum = c->chances[at] + (back ? c->chances[back - c->neighbours] : 0);
    int64_t own = joint->starts[from] + at % c->each;
    joint->columns[own] = to;
    joint->values[own] = sum / (float)(2 * c->count);
    if (back) continue;
    int64_t other = joint->starts[to + 1] - unreturned[to]--;
    joint->columns[other] = from;
    joint->values[other] = joint->values[own];
  }
  return JO_OK;
}

static jo_status near_affinities(jo_joint *joint, const float *vectors, int width,
                                 double perplexity) {
  const int count = joint->count;
  const int each = (int)fmin(count - 1, NEIGHBOURS_PER_PERPLEXITY * perplexity);
  JO_REQUIRE((int64_t)count * each <= MOST_NEIGHBOURS_IN_ALL,
             "t-SNE of %d points takes a perplexity of at most %d", count,
             MOST_NEIGHBOURS_IN_ALL / NEIGHBOURS_PER_PERPLEXITY / count);
  JO_FREED int32_t *neighbours = NULL;
  JO_FREED float *chances = NULL;
  JO_TRY(JO_ALLOCATE(neighbours, (size_t)count * each));
  JO_TRY(JO_ALLOCATE(chances, (size_t)count * each));
  JO_TRY(jo_nearest(neighbours, each, vectors, count, width));
  choices c = {count, each, neighbours, chances};
  JO_TRY(weigh_neighbours(&c, vectors, width, perplexity));
  return join(joint, &c);
}

WIDEST_VECTORS static void attract(jo_forces *forces, int self, const jo_joint *joint,
                                   const float *x, const float *y) {
  float pull_x = 0, pull_y = 0;
#pragma omp simd reduction(+ : pull_x, pull_y)
  for (int64_t at = joint->starts[self]; at < joint->starts[self + 1]; at++) {
    float dx = x[self] - x[joint->columns[at]];
    float dy = y[self] - y[joint->columns[at]];
    float pull = joint->values[at] / (1 + dx * dx + dy * dy);
    pull_x += pull * dx;
    pull_y += pull * dy;
  }
  forces->pull[0] = pull_x;
  forces->pull[1] = pull_y;
}

static jo_status near_forces(jo_forces *all, const jo_joint *joint, const float *coordinates) {
#pragma omp parallel for schedule(static, 256)
  for (int i = 0; i < joint->count; i++)
    attract(&all[i], i, joint, coordinates, coordinates + joint->count);
  return jo_tsne_repel(all, coordinates, joint->count);
}

const jo_tsne_method jo_tsne_tree = {near_affinities, near_forces};
