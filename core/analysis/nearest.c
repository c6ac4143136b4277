#include "core/analysis/nearest.h"

#include "core/tensor/device.h"
#include "core/tensor/interrupt.h"

#include <math.h>
#include <stdlib.h>

enum { BLOCK_ROWS = 256 };

int jo_compare_indices(const void *a, const void *b) {
  int32_t first = *(const int32_t *)a, second = *(const int32_t *)b;
  return (first > second) - (first < second);
}

/* Centred and scaled into [-1, 1], so that products neither overflow nor cancel needlessly. */
static jo_status standardise(float *points, const float *vectors, size_t count, size_t width) {
  JO_FREED double *mean = NULL;
  JO_TRY(JO_ALLOCATE(mean, width));
  double reach = 0;
  for (size_t at = 0; at < count * width; at++) mean[at % width] += vectors[at] / (double)count;
  for (size_t at = 0; at < count * width; at++)
    reach = fmax(reach, fabs(vectors[at] - mean[at % width]));
  for (size_t at = 0; reach > 0 && at < count * width; at++)
    points[at] = (float)((vectors[at] - mean[at % width]) / reach);
  return JO_OK;
}

/* The nearest b to a has the largest a·b - |b|² / 2, which the search's kernel picks out. */
jo_status jo_nearest(int32_t *neighbours, int each, const float *vectors, int count, int width) {
  JO_FREED float *points = NULL;
  JO_FREED float *halves = NULL;
  JO_FREED float *scores = NULL;
  JO_FREED float *unused = NULL;
  JO_TRY(JO_ALLOCATE(points, (size_t)count * width));
  JO_TRY(JO_ALLOCATE(halves, count));
  JO_TRY(JO_ALLOCATE(scores, (size_t)BLOCK_ROWS * count));
  JO_TRY(JO_ALLOCATE(unused, (size_t)BLOCK_ROWS * each));
  JO_TRY(standardise(points, vectors, (size_t)count, (size_t)width));
  for (size_t at = 0; at < (size_t)count * width; at++)
    halves[at / (size_t)width] -= points[at] * points[at] / 2;
  for (int64_t first = 0; first < count; first += BLOCK_ROWS) {
    JO_TRY(jo_interrupt_poll());
    int64_t rows = count - first < BLOCK_ROWS ? count - first : BLOCK_ROWS;
    jo_product product = {
        rows,           count,      width, points + first * width, points, .transpose_b = true,
        .bias = halves, .c = scores};
    JO_TRY(jo_run_product("product", jo_device_cpu(), &product));
    for (int64_t row = 0; row < rows; row++) scores[row * count + first + row] = -INFINITY;
    jo_choice_args best = {rows,           count,
                           scores,         .temperature = 1,
                           .count = each,  .ids = neighbours + first * each,
                           .logps = unused};
    JO_RUN(jo_device_cpu(), choose, &best);
    for (int64_t row = 0; row < rows; row++)
      qsort(best.ids + row * each, (size_t)each, sizeof *neighbours, jo_compare_indices);
  }
  return JO_OK;
}
