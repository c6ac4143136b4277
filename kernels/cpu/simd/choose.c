/* The next tokens of a search or a sample. A banned token's logit is replaced by NaN, which no
 * comparison lets through, while -infinity stays a token that may be listed last. */
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/rows.h"
#include "kernels/random.h"

enum { COST_EACH = 4, STRETCH = 64 };

typedef struct {
  const jo_choice_args *args;
  scratch space;
} choice_job;

static bool is_worse(const float *x, int32_t a, int32_t b) {
  return x[a] < x[b] || (x[a] == x[b] && a > b);
}

/* Puts `id` into a heap with the worst on top, starting from the hole at `place`. */
static void sink(int32_t *heap, int64_t size, const float *x, int64_t place, int32_t id) {
  for (int64_t child = 2 * place + 1; child < size; child = 2 * place + 1) {
    if (child + 1 < size && is_worse(x, heap[child + 1], heap[child])) child++;
    if (!is_worse(x, heap[child], id)) break;
    heap[place] = heap[child];
    place = child;
  }
  heap[place] = id;
}

static bool any_above(const float *x, int64_t count, float bar) {
  int found = 0;
  for (int64_t i = 0; i < count; i++) found |= x[i] > bar;
  return found;
}

/* Lists up to `count` > 0 allowed tokens, best first. Returns how many. */
static int64_t list_best(int32_t *ids, int64_t count, const float *x, int64_t classes) {
  int64_t size = 0, next = 0;
  for (; next < classes && size < count; next++)
    if (!isnan(x[next])) ids[size++] = (int32_t)next;
  for (int64_t place = size / 2 - 1; place >= 0; place--) sink(ids, size, x, place, ids[place]);
  for (; next < classes; next += STRETCH) {
    int64_t end = lesser(classes, next + STRETCH);
    if (!any_above(x + next, end - next, x[ids[0]])) continue;
    for (int64_t i = next; i < end; i++)
      if (x[i] > x[ids[0]]) sink(ids, size, x, 0, (int32_t)i);
  }
  for (int64_t last = size - 1; last > 0; last--) {
    int32_t worst = ids[0];
    sink(ids, last, x, 0, ids[last]);
    ids[last] = worst;
  }
  return size;
}

static double mass_from(float bar, const float *mass, int64_t classes) {
  double total = 0;
  int64_t i = 0;
  while (i + LANES <= classes) {
    vec sum = splat(0);
    for (int64_t end = lesser(classes, i + BLOCK); i + LANES <= end; i += LANES)
      sum += pick(load(mass + i) >= bar, load(mass + i), splat(0));
    total += sum_of_lanes(sum);
  }
  for (; i < classes; i++) total += mass[i] >= bar ? mass[i] : 0;
  return total;
}

/* The greatest bar that keeps `share` of the mass. Floats from 0 to 1 are ordered like their bits,
 * so bisection finds it exactly, with no sorting. */
static float nucleus_bar(const float *mass, int64_t classes, float share) {
  double wanted = share * mass_from(0, mass, classes);
  uint32_t keeps = 0, loses = jo_bits_of(1) + 1;
  while (loses - keeps > 1) {
    uint32_t middle = keeps + (loses - keeps) / 2;
    *(mass_from(jo_float_of(middle), mass, classes) >= wanted ? &keeps : &loses) = middle;
  }
  return jo_float_of(keeps);
}

/* -log(1 - u) is at least u, so few tokens need the logarithm, and few stretches a second look. */
static void race(int32_t *id, const float *mass, int64_t classes, float bar, uint64_t key) {
  float lead = 0;
  for (uint32_t first = 0; first < classes; first += STRETCH) {
    uint32_t end = (uint32_t)lesser(classes, first + STRETCH);
    int may_lead = 0;
    for (uint32_t i = first; i < end; i++) may_lead |= mass[i] > lead * jo_random_fine(key, i);
    for (uint32_t i = first; may_lead && i < end; i++) {
      float u = jo_random_fine(key, i);
      if (mass[i] < bar || mass[i] <= lead * u) continue;
      float score = mass[i] / -log1pf(-u);
      if (score > lead) *id = (int32_t)i;
      lead = fmaxf(lead, score);
    }
  }
}

/* Returns 1, or 0 when every token is banned. */
static int64_t draw(const jo_choice_args *args, int32_t *id, const float *x, float *mass,
                    uint64_t key) {
  const int64_t classes = args->classes;
  if (list_best(id, 1, x, classes) == 0) return 0;
  if (x[*id] == -INFINITY) return 1;
  float least = -INFINITY;
  if (args->top_k > 0 && args->top_k < classes) {
    int32_t *best = (int32_t *)(mass + classes);
    least = x[best[list_best(best, args->top_k, x, classes) - 1]];
  }
  exponentiate(mass, x, classes, x[*id], 1 / args->temperature);
  for (int64_t i = 0; i < classes; i++) mass[i] = x[i] >= least ? mass[i] : 0;
  float bar = args->top_p < 1 ? nucleus_bar(mass, classes, args->top_p) : 0;
  race(id, mass, classes, bar, key);
  return 1;
}

static void choose_row(const jo_choice_args *args, float *space, int64_t row) {
  const int64_t classes = args->classes;
  float *x = args->logits + row * classes, *logps = args->logps + row * args->count;
  int32_t *ids = args->ids + row * args->count;
  const float peak = largest(x, classes), sharpness = 1 / args->temperature;
  double sum = 0;
  for (int64_t at = 0; at < classes; at += BLOCK)
    sum += exponentiate(space, x + at, lesser(BLOCK, classes - at), peak, sharpness);
  if (isnan(sum)) clear_floats(x, classes);

  int64_t found = 1;
  if (args->forced && args->forced[row] >= 0) {
    ids[0] = args->forced[row];
  } else {
    if (args->bans.total > 0)
      for (int64_t i = args->bans.offsets[row]; i < args->bans.offsets[row + 1]; i++)
        x[args->banned[i]] = NAN;
    found = args->keys ? draw(args, ids, x, space, args->keys[row])
                       : list_best(ids, args->count, x, classes);
  }
  double log_sum = log(sum);
  for (int64_t i = 0; i < args->count; i++) {
    if (i >= found) ids[i] = -1;
    logps[i] = i < found ? (float)(((double)x[ids[i]] - peak) * sharpness - log_sum) : -INFINITY;
  }
}

static void choose_part(const void *data, job_part part) {
  const choice_job *job = data;
  range rows = share_of(part, job->args->rows, 1);
  for (int64_t row = rows.begin; row < rows.end; row++)
    choose_row(job->args, slice_of(job->space, part.index), row);
}

static jo_status choose(const jo_choice_args *args) {
  if (args->rows * args->count == 0) return JO_OK;
  choice_job job = {.args = args};
  int parts = (int)lesser(jo_cpu_parts(args->rows * args->classes * COST_EACH), args->rows);
  if (!jo_cpu_scratch(&job.space, parts, args->keys ? 2 * args->classes : BLOCK))
    return JO_NO_MEMORY;
  jo_cpu_run_flushing(choose_part, &job, parts);
  return JO_OK;
}

static bool is_likelier(double a, double b) { return a > b || (isnan(a) && !isnan(b)); }

/* Merges the rows' lists. `taken` counts what each row has given. */
static jo_extension take_likeliest(const jo_rank_args *args, int64_t sentence, int32_t *taken) {
  const int32_t *offsets = args->sentences.offsets;
  jo_extension best = {-1, -1, -INFINITY};
  for (int32_t row = offsets[sentence]; row < offsets[sentence + 1]; row++) {
    int64_t at = row * args->choices + taken[row];
    if (taken[row] == args->choices || args->ids[at] < 0) continue;
    if (best.row < 0 ||
        is_likelier(args->totals[row] + args->logps[at], args->totals[best.row] + best.logp))
      best = (jo_extension){row, args->ids[at], args->logps[at]};
  }
  if (best.row >= 0) taken[best.row]++;
  return best;
}

static jo_status rank(const jo_rank_args *args) {
  scratch space;
  if (!jo_cpu_scratch(&space, 1, args->sentences.total + 1)) return JO_NO_MEMORY;
  int32_t *taken = (int32_t *)slice_of(space, 0);
  for (int64_t row = 0; row < args->sentences.total; row++) taken[row] = 0;
  for (int64_t i = 0; i < args->sentences.count * args->count; i++)
    args->ranked[i] = take_likeliest(args, i / args->count, taken);
  return JO_OK;
}

void PER_SET(install_choose)(jo_backend *table) {
  table->choose = choose;
  table->rank = rank;
}
