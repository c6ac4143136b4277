/* t-SNE over every pair of points. */
#include "core/analysis/affinities.h"
#include "core/analysis/tsne_internal.h"

enum { MIN_PARALLEL_POINTS = 200 };

static jo_status all_affinities(jo_joint *joint, const float *vectors, int width,
                                double perplexity) {
  const size_t count = (size_t)joint->count;
  JO_TRY(JO_ALLOCATE(joint->values, count * count));
  float *p = joint->values;
  JO_TRY(jo_affinities(p, vectors, joint->count, width, perplexity));
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < i; j++)
      p[i * count + j] = p[j * count + i] =
          (p[i * count + j] + p[j * count + i]) / (float)(2 * count);
  return JO_OK;
}

WIDEST_VECTORS static jo_forces forces_on(int self, const float *joint_row, const float *x,
                                          const float *y, int count) {
  float pull_x = 0, pull_y = 0, push_x = 0, push_y = 0, weight = 0;
#pragma omp simd reduction(+ : pull_x, pull_y, push_x, push_y, weight)
  for (int j = 0; j < count; j++) {
    float dx = x[self] - x[j];
    float dy = y[self] - y[j];
    float w = (float)(j != self) / (1 + dx * dx + dy * dy);
    float pull = joint_row[j] * w;
    pull_x += pull * dx;
    pull_y += pull * dy;
    push_x += w * w * dx;
    push_y += w * w * dy;
    weight += w;
  }
  return (jo_forces){{pull_x, pull_y}, {push_x, push_y}, weight};
}

static jo_status all_forces(jo_forces *all, const jo_joint *joint, const float *coordinates) {
  const int count = joint->count;
#pragma omp parallel for schedule(static) if (count >= MIN_PARALLEL_POINTS)
  for (int i = 0; i < count; i++)
    all[i] =
        forces_on(i, joint->values + (size_t)i * count, coordinates, coordinates + count, count);
  return JO_OK;
}

const jo_tsne_method jo_tsne_exact = {all_affinities, all_forces};
