#include "core/analysis/tsne.h"

#include "core/analysis/tsne_internal.h"
#include "core/tensor/interrupt.h"
#include "kernels/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_EARLY_ITERATIONS = 250 };
static const float START_SPREAD = 3e-4F;
static const float EARLY_MOMENTUM = 0.5F, LATE_MOMENTUM = 0.8F;
static const float GAIN_RISE = 0.2F, GAIN_DECAY = 0.8F, MIN_GAIN = 0.01F;

typedef struct {
  const jo_tsne_method *method;
  jo_joint joint;
  jo_forces *forces;
  double total_weight;
  float *coordinates;
} map;

typedef struct {
  float velocity;
  float gain;
} motion;

static void close_map(map *m) {
  free(m->joint.values);
  free(m->joint.starts);
  free(m->joint.columns);
  free(m->forces);
}

/* The weights are added in one order, whatever the threads did. */
static jo_status measure_forces(map *m) {
  JO_TRY(jo_interrupt_poll());
  JO_TRY(m->method->forces(m->forces, &m->joint, m->coordinates));
  m->total_weight = 0;
  for (int i = 0; i < m->joint.count; i++) m->total_weight += m->forces[i].weight;
  return JO_OK;
}

/* A coordinate that keeps going one way speeds up, and one that overshoots slows down. */
static float advance(motion *state, float gradient, float rate, float momentum) {
  bool onward = gradient * state->velocity < 0;
  state->gain = onward ? state->gain + GAIN_RISE : fmaxf(state->gain * GAIN_DECAY, MIN_GAIN);
  state->velocity = momentum * state->velocity - rate * state->gain * gradient;
  return state->velocity;
}

static void centre(float *values, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += values[i];
  for (int i = 0; i < count; i++) values[i] -= (float)(sum / count);
}

static jo_status descend(map *m, int iterations, float rate, float exaggeration, float momentum) {
  const int count = m->joint.count;
  const jo_forces *all = m->forces;
  JO_FREED motion *motions = NULL;
  JO_TRY(JO_ALLOCATE(motions, 2 * count));
  for (int k = 0; k < 2 * count; k++) motions[k].gain = 1;
  for (int iteration = 0; iteration < iterations; iteration++) {
    JO_TRY(measure_forces(m));
    float total = (float)m->total_weight;
    for (int axis = 0; axis < 2; axis++) {
      float *values = m->coordinates + (size_t)axis * count;
      for (int i = 0; i < count; i++) {
        float gradient = 4 * (exaggeration * all[i].pull[axis] - all[i].push[axis] / total);
        values[i] += advance(&motions[axis * count + i], gradient, rate, momentum);
      }
      centre(values, count);
    }
  }
  return JO_OK;
}

static double divergence_of(const map *m) {
  const jo_joint *joint = &m->joint;
  const float *x = m->coordinates, *y = x + joint->count;
  double sum = 0;
  for (int64_t i = 0; i < joint->count; i++) {
    int64_t first = joint->starts ? joint->starts[i] : i * joint->count;
    int64_t end = joint->starts ? joint->starts[i + 1] : first + joint->count;
    for (int64_t at = first; at < end; at++) {
      int64_t j = joint->starts ? joint->columns[at] : at - first;
      double dx = (double)x[i] - x[j], dy = (double)y[i] - y[j], p = joint->values[at];
      if (p > 0) sum += p * log(p * (1 + dx * dx + dy * dy));
    }
  }
  return sum + log(m->total_weight);
}

static jo_status embed(float *coordinates, double *divergence, const float *vectors, int count,
                       int width, const jo_tsne_settings *settings) {
  __attribute__((cleanup(close_map))) map m = {settings->exact ? &jo_tsne_exact : &jo_tsne_tree,
                                               {.count = count},
                                               .coordinates = coordinates};
  JO_TRY(JO_ALLOCATE(m.forces, count));
  double perplexity = fmax(1, fmin(settings->perplexity, (count - 1) / 3.0));
  JO_TRY(m.method->affinities(&m.joint, vectors, width, perplexity));

  uint64_t key = jo_random_fold((uint64_t)settings->seed, 0);
  for (int k = 0; k < 2 * count; k++) {
    coordinates[k] = START_SPREAD * (jo_random_uniform(key, (uint32_t)k) - 0.5F);
  }
  int early = settings->iterations / 4;
  if (early > MAX_EARLY_ITERATIONS) early = MAX_EARLY_ITERATIONS;
  JO_TRY(descend(&m, early, (float)settings->early_rate, (float)settings->exaggeration,
                 EARLY_MOMENTUM));
  JO_TRY(descend(&m, settings->iterations - early, (float)settings->rate, 1, LATE_MOMENTUM));

  JO_TRY(measure_forces(&m));
  *divergence = divergence_of(&m);
  JO_REQUIRE(isfinite(*divergence), "t-SNE diverged: lower the rate or the exaggeration");
  *divergence = fmax(*divergence, 0);
  return JO_OK;
}

jo_status jo_tsne(float *coordinates, double *divergence, const float *vectors, int count,
                  int width, const jo_tsne_settings *settings) {
  for (size_t k = width; k < (size_t)count * width; k++) {
    if (vectors[k] != vectors[k - width]) {
      return embed(coordinates, divergence, vectors, count, width, settings);
    }
  }
  /* All vectors are one: P is uniform, and so is the Q of points that coincide. */
  memset(coordinates, 0, 2 * sizeof *coordinates * count);
  *divergence = 0;
  return JO_OK;
}
