/* The next tokens of a search or a sample, a block to a row, and the ranking of a beam's
 * extensions. A banned token's logit is replaced by NaN, while -infinity may be listed last. */
#include "kernels/cuda/softmax.h"
#include "kernels/random.h"

namespace jo_cuda {

/* The best of this thread's allowed tokens that come after `previous`; 0 if there is none. */
static JO_DEVICE uint64_t next_best(const float *x, unsigned classes, uint64_t previous) {
  uint64_t best = 0;
#pragma unroll 8
  for (unsigned j = threadIdx.x; j < classes; j += blockDim.x) {
    const uint64_t entry = isnan(x[j]) ? 0 : entry_of(key_of(x[j]), j);
    if (entry < previous) best = greater(best, entry);
  }
  return best;
}

/* Every thread offers its best token, and only the winner looks for another. */
static JO_DEVICE void list_best(int32_t *ids, int count, const float *x, unsigned classes) {
  uint64_t mine = next_best(x, classes, UINT64_MAX);
  for (int i = 0; i < count; i++) {
    const uint64_t best = across_block(mine, best_entry());
    if (threadIdx.x == 0) ids[i] = best ? index_of(best) : -1;
    if (best && best == mine && i + 1 < count) mine = next_best(x, classes, best);
  }
}

/* The allowed tokens whose keys reach `bar`, each weighing exp(sharpness * (x - peak)), or 1. */
struct candidates {
  const float *x;
  unsigned classes;
  uint32_t bar;
  float peak, sharpness;
  bool counted;

  JO_DEVICE float weight(unsigned j) const {
    if (isnan(x[j]) || key_of(x[j]) < bar) return 0;
    return counted ? 1 : expf((x[j] - peak) * sharpness);
  }

  JO_DEVICE double total() const {
    float sum = 0;
#pragma unroll 4
    for (unsigned j = threadIdx.x; j < classes; j += blockDim.x) sum += weight(j);
    return across_block((double)sum, add());
  }

  /* Bisection finds the highest bar that keeps this weight exactly, with no sorting. */
  JO_DEVICE void narrow_to(double wanted) {
    for (uint32_t loses = key_of(peak) + 1; loses - bar > 1;) {
      const uint32_t keeps = bar;
      bar += (loses - bar) / 2;
      if (total() >= wanted) continue;
      loses = bar;
      bar = keeps;
    }
  }
};

/* Each thread offers the best of its tokens' weights over their exponential draws. */
static JO_DEVICE void race(int32_t *id, const candidates &kept, uint64_t key) {
  uint64_t mine = 0;
  for (unsigned j = threadIdx.x; j < kept.classes; j += blockDim.x) {
    const float score = kept.weight(j) / -log1pf(-jo_random_fine(key, j));
    if (score > 0) mine = greater(mine, entry_of(key_of(score), j));
  }
  const uint64_t best = across_block(mine, best_entry());
  if (threadIdx.x == 0 && best) *id = index_of(best);
}

static JO_DEVICE void draw(int32_t *id, const jo_choice_args &args, const float *x) {
  const unsigned classes = (unsigned)args.classes;
  const uint64_t best = across_block(next_best(x, classes, UINT64_MAX), best_entry());
  if (threadIdx.x == 0) *id = best ? index_of(best) : -1;
  if (!best || x[index_of(best)] == -INFINITY) return;
  candidates kept = {x, classes, 0, x[index_of(best)], 1 / args.temperature, true};
  if (args.top_k > 0 && args.top_k < args.classes) kept.narrow_to((double)args.top_k);
  kept.counted = false;
  if (args.top_p < 1) kept.narrow_to(args.top_p * kept.total());
  race(id, kept, args.keys[blockIdx.x]);
}

__global__ void JO_BOUNDS(MOST_ROW_THREADS) choose_row(jo_choice_args args) {
  const unsigned row = blockIdx.x, classes = (unsigned)args.classes;
  const int count = (int)args.count;
  float *x = args.logits + row * args.classes, *logps = args.logps + row * args.count;
  int32_t *ids = args.ids + row * args.count;
  const float sharpness = 1 / args.temperature;
  const row_summary summary = summarise<1>(x, classes, sharpness);
  __syncthreads();
  for (unsigned j = threadIdx.x; isnan(summary.others) && j < classes; j += blockDim.x) x[j] = 0;
  __syncthreads();

  if (args.forced && args.forced[row] >= 0) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) ids[i] = i == 0 ? args.forced[row] : -1;
  } else {
    if (args.bans.total > 0)
      for (int i = args.bans.offsets[row] + threadIdx.x; i < args.bans.offsets[row + 1];
           i += blockDim.x)
        x[args.banned[i]] = NAN;
    __syncthreads();
    if (args.keys)
      draw(ids, args, x);
    else
      list_best(ids, count, x, classes);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x)
    logps[i] =
        ids[i] < 0 ? -INFINITY : (x[ids[i]] - summary.peak) * sharpness - log1pf(summary.others);
}

static jo_status choose(const jo_choice_args *args) {
  if (args->rows * args->count == 0) return JO_OK;
  if (args->classes == 0) return fail(JO_INVALID, "a choice needs a class");
  return launch(choose_row, block_a_row(args->rows, args->classes), *args);
}

static JO_DEVICE bool goes_before(double score, int place, double other_score, int other_place) {
  if (isnan(score) != isnan(other_score)) return isnan(score);
  return isnan(score) || score == other_score ? place < other_place : score > other_score;
}

/* An extension's rank is the number that go before it, which bisection finds in each row. */
__global__ void JO_BOUNDS(THREADS) rank_sentence(jo_rank_args args) {
  JO_DYNAMIC_SHARED(int, lengths);
  const int first = args.sentences.offsets[blockIdx.x], choices = (int)args.choices;
  const int rows = args.sentences.offsets[blockIdx.x + 1] - first;
  const int32_t *ids = args.ids + first * args.choices;
  const float *logps = args.logps + first * args.choices;
  const double *totals = args.totals + first;
  jo_extension *ranked = args.ranked + blockIdx.x * args.count;
  for (int i = threadIdx.x; i < args.count; i += blockDim.x) ranked[i] = {-1, -1, -INFINITY};
  for (int row = threadIdx.x; row < rows; row += blockDim.x) {
    int length = 0;
    while (length < choices && ids[row * choices + length] >= 0) length++;
    lengths[row] = length;
  }
  __syncthreads();
  for (int place = threadIdx.x; place < rows * choices; place += blockDim.x) {
    if (place % choices >= lengths[place / choices]) continue;
    const double score = totals[place / choices] + logps[place];
    int before = 0;
    for (int row = 0; row < rows && before < args.count; row++)
      before += last_not_above(0, lengths[row] + 1, [=](int taken) {
        const int last = row * choices + taken - 1;
        return goes_before(totals[row] + logps[last], last, score, place) ? 0 : 1;
      });
    if (before < args.count) ranked[before] = {first + place / choices, ids[place], logps[place]};
  }
}

static jo_status rank(const jo_rank_args *args) {
  const size_t shared = (size_t)args->sentences.longest * sizeof(int);
  if (shared > gpu.most_shared)
    return fail(JO_INVALID, "a beam on this GPU holds up to %zu rows",
                gpu.most_shared / sizeof(int));
  const int64_t threads = round_up(greater(args->sentences.longest * args->choices, 1), WARP);
  return launch(rank_sentence, {args->sentences.count, (int)lesser(threads, THREADS), shared},
                *args);
}

void install_choose(jo_backend *table) {
  table->choose = choose;
  table->rank = rank;
}

} // namespace jo_cuda
