#include "core/analysis/affinities.h"

#include "core/analysis/affinities_internal.h"
#include "core/tensor/interrupt.h"

#include <math.h>

enum { ROWS_PER_POLL = 64, MAX_BISECTIONS = 200 };
static const double ENTROPY_TOLERANCE = 1e-6;
/* Smaller weights become 0, which keeps slow subnormal numbers out of the descent. */
static const double LEAST_EXPONENT = -40;

double jo_squared_distance(const float *a, const float *b, int width) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int k = 0; k < width; k++) {
    double difference = (double)a[k] - (double)b[k];
    sum += difference * difference;
  }
  return sum;
}

/* Takes the least distance from all. Returns the mean of the finite ones that result. */
static double reduce_to_excess(double *distances, int count) {
  double nearest = INFINITY, sum = 0;
  int finite = 0;
  for (int j = 0; j < count; j++) nearest = distances[j] < nearest ? distances[j] : nearest;
  for (int j = 0; j < count; j++) {
    distances[j] -= nearest;
    if (isinf(distances[j])) continue;
    sum += distances[j];
    finite++;
  }
  return sum / finite;
}

/* Fills `row` with the distribution of this precision, and returns its entropy. */
static double fill_gaussian(float *row, const double *excess, int count, double precision) {
  double total = 0;
  double weighted = 0;
  for (int j = 0; j < count; j++) {
    double exponent = -precision * excess[j];
    row[j] = 0;
    if (exponent < LEAST_EXPONENT) continue;
    row[j] = expf((float)exponent);
    total += row[j];
    weighted -= row[j] * exponent;
  }
  float share = (float)(1 / total);
  for (int j = 0; j < count; j++) row[j] *= share;
  return log(total) + weighted / total;
}

void jo_fit_gaussian(float *row, double *distances, int count, double perplexity) {
  const double mean_excess = reduce_to_excess(distances, count), entropy = log(perplexity);
  double precision = mean_excess > 0 ? 1 / mean_excess : 1;
  double low = 0;
  double high = INFINITY;
  for (int round = 0; round < MAX_BISECTIONS; round++) {
    double surplus = fill_gaussian(row, distances, count, precision) - entropy;
    if (fabs(surplus) < ENTROPY_TOLERANCE) return;
    if (surplus > 0) {
      low = precision;
    } else {
      high = precision;
    }
    precision = isinf(high) ? 4 * precision : (low + high) / 2;
  }
}

jo_status jo_affinities(float *affinities, const float *vectors, int count, int width,
                        double perplexity) {
  JO_FREED double *scratch = NULL;
  JO_TRY(JO_ALLOCATE(scratch, (size_t)ROWS_PER_POLL * count));
  for (int first = 0; first < count; first += ROWS_PER_POLL) {
    JO_TRY(jo_interrupt_poll());
    int end = count - first < ROWS_PER_POLL ? count : first + ROWS_PER_POLL;
#pragma omp parallel for schedule(static)
    for (int i = first; i < end; i++) {
      double *distances = scratch + (size_t)(i - first) * count;
      for (int j = 0; j < count; j++)
        distances[j] =
            jo_squared_distance(vectors + (size_t)i * width, vectors + (size_t)j * width, width);
      distances[i] = INFINITY;
      jo_fit_gaussian(affinities + (size_t)i * count, distances, count, perplexity);
    }
  }
  return JO_OK;
}
