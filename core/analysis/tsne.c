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
  float velocity;
  float gain;
} motion;

struct jo_tsne {
  const jo_tsne_method *method; /* none if all vectors are one */
  jo_tsne_settings settings;
  jo_joint joint;
  jo_forces *forces;
  motion *motions;
  double total_weight;
  float *coordinates;
  int iteration;
};

void jo_tsne_free(jo_tsne *map) {
  if (!map) return;
  free(map->joint.values);
  free(map->joint.starts);
  free(map->joint.columns);
  free(map->forces);
  free(map->motions);
  free(map);
}

/* The weights are added in one order, whatever the threads did. */
static jo_status measure_forces(jo_tsne *m) {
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

static jo_status descend(jo_tsne *m, float rate, float exaggeration, float momentum) {
  const int count = m->joint.count;
  const jo_forces *all = m->forces;
  JO_TRY(measure_forces(m));
  float total = (float)m->total_weight;
  for (int axis = 0; axis < 2; axis++) {
    float *values = m->coordinates + (size_t)axis * count;
    for (int i = 0; i < count; i++) {
      float gradient = 4 * (exaggeration * all[i].pull[axis] - all[i].push[axis] / total);
      values[i] += advance(&m->motions[axis * count + i], gradient, rate, momentum);
    }
    centre(values, count);
  }
  m->iteration++;
  return JO_OK;
}

jo_status jo_tsne_iterate(jo_tsne *map) {
  if (!map->method) return JO_OK;
  const jo_tsne_settings *s = &map->settings;
  int early = s->iterations / 4;
  if (early > MAX_EARLY_ITERATIONS) early = MAX_EARLY_ITERATIONS;
  if (map->iteration == 0 || map->iteration == early) {
    for (int k = 0; k < 2 * map->joint.count; k++) map->motions[k] = (motion){.gain = 1};
  }
  if (map->iteration >= early) return descend(map, (float)s->rate, 1, LATE_MOMENTUM);
  return descend(map, (float)s->early_rate, (float)s->exaggeration, EARLY_MOMENTUM);
}

static double divergence_of(const jo_tsne *m) {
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

jo_status jo_tsne_divergence(double *divergence, jo_tsne *map) {
  *divergence = 0;
  if (!map->method) return JO_OK;
  JO_TRY(measure_forces(map));
  *divergence = divergence_of(map);
  JO_REQUIRE(isfinite(*divergence), "t-SNE diverged: lower the rate or the exaggeration");
  *divergence = fmax(*divergence, 0);
  return JO_OK;
}

static bool are_all_one(const float *vectors, int count, int width) {
  for (size_t k = width; k < (size_t)count * width; k++) {
    if (vectors[k] != vectors[k - width]) return false;
  }
  return true;
}

static jo_status start(jo_tsne *m, const float *vectors, int width) {
  const int count = m->joint.count;
  if (are_all_one(vectors, count, width)) {
    /* P is uniform, and so is the Q of points that coincide. */
    memset(m->coordinates, 0, 2 * sizeof *m->coordinates * count);
    return JO_OK;
  }
  m->method = m->settings.exact ? &jo_tsne_exact : &jo_tsne_tree;
  JO_TRY(JO_ALLOCATE(m->forces, count));
  JO_TRY(JO_ALLOCATE(m->motions, 2 * count));
  uint64_t key = jo_random_fold((uint64_t)m->settings.seed, 0);
  for (int k = 0; k < 2 * count; k++) {
    m->coordinates[k] = START_SPREAD * (jo_random_uniform(key, (uint32_t)k) - 0.5F);
  }
  double perplexity = fmax(1, fmin(m->settings.perplexity, (count - 1) / 3.0));
  return m->method->affinities(&m->joint, vectors, width, perplexity);
}

jo_status jo_tsne_new(jo_tsne **out, float *coordinates, const float *vectors, int count, int width,
                      const jo_tsne_settings *settings) {
  jo_tsne *map = NULL;
  JO_TRY(JO_ALLOCATE(map, 1));
  map->settings = *settings;
  map->joint.count = count;
  map->coordinates = coordinates;
  jo_status status = start(map, vectors, width);
  if (status != JO_OK) jo_tsne_free(map);
  *out = status == JO_OK ? map : NULL;
  return status;
}
