/* Walks the corpus with the offset that holds so far. Where that stops fitting, it tries the others
 * within reach, and takes one only if chance cannot explain how well it fits. */
#include "core/text/shift.h"

#include "core/tensor/interrupt.h"

#include <math.h>
#include <stdlib.h>

/* A length counts by its rank among its neighbours, so that neither one odd line nor a corpus that
 * is sorted by length looks like agreement. A rank lies in -16..16, and this is its variance. */
enum { NEIGHBOURS = 8, RANK_VARIANCE = 96 };
enum { STEP = 32, SHORT_WINDOW = 64, LONG_WINDOW = 256, LONGEST_PAUSE = 1024, NEAR = 2 };

/* Correlations: enough to go on without a search, and by how much a new offset must be better. */
static const double FITS = 0.45, MARGIN = 0.3;
/* Standard deviations above chance. There are many far offsets to be lucky, and only one of 0. */
static const double SURE_OF_ZERO = 4, SURE_OF_NEAR = 5.5, SURE_OF_FAR = 6.5;

typedef struct {
  int32_t size;
  int8_t *side[2];
} ranks;

static int32_t least(int32_t a, int32_t b) { return a < b ? a : b; }
static int32_t most(int32_t a, int32_t b) { return a > b ? a : b; }

static jo_status rank_lengths(int8_t **ranked, const jo_corpus *corpus, int side) {
  int32_t size = jo_corpus_size(corpus);
  JO_FREED int32_t *lengths = NULL;
  JO_TRY(JO_ALLOCATE(lengths, size));
  JO_TRY(JO_ALLOCATE(*ranked, size));
  for (int32_t row = 0; row < size; row++) {
    jo_text_pair pair;
    jo_corpus_get(corpus, row, &pair);
    lengths[row] = (int32_t)pair.side[side].size;
  }
  for (int32_t row = 0; row < size; row++) {
    int rank = 0;
    for (int32_t i = most(0, row - NEIGHBOURS); i < least(size, row + NEIGHBOURS + 1); i++)
      rank += (lengths[row] > lengths[i]) - (lengths[row] < lengths[i]);
    (*ranked)[row] = (int8_t)rank;
  }
  return JO_OK;
}

/* Equal lengths and rows without a partner add nothing, so they can only lower it. */
static double correlation(const ranks *r, int32_t first, int32_t count, int32_t offset) {
  int32_t end = least(first + count, r->size - offset);
  int64_t sum = 0;
  for (int32_t row = most(first, -offset); row < end; row++)
    sum += (int16_t)(r->side[0][row] * r->side[1][row + offset]);
  return fmin(1, (double)sum / RANK_VARIANCE / count);
}

static double evidence(double fit, int32_t count, int32_t offset, int32_t held) {
  double near_or_far = abs(offset - held) <= NEAR ? SURE_OF_NEAR : SURE_OF_FAR;
  return fit * sqrt(count) - (offset == 0 ? SURE_OF_ZERO : near_or_far);
}

/* The offset that the rows from `first` surely have, or else `held`; and how many rows show it. */
static int32_t best_offset(const ranks *r, int32_t first, int32_t held, int32_t *count) {
  int32_t best = held;
  double most_evidence = 0;
  for (int32_t window = SHORT_WINDOW; window <= LONG_WINDOW && best == held; window *= 2) {
    *count = least(window, r->size - first);
    double to_beat = correlation(r, first, *count, held) + MARGIN;
    for (int32_t change = -JO_SHIFT_REACH; change <= JO_SHIFT_REACH; change++) {
      int32_t offset = change == 0 ? 0 : held + change;
      double fit = correlation(r, first, *count, offset);
      if (fit < to_beat || evidence(fit, *count, offset, held) <= most_evidence) continue;
      most_evidence = evidence(fit, *count, offset, held);
      best = offset;
    }
  }
  return best;
}

static int misfit(const ranks *r, int32_t row, int32_t offset) {
  bool has_partner = row + offset >= 0 && row + offset < r->size;
  return has_partner ? abs(r->side[0][row] - r->side[1][row + offset]) : NEIGHBOURS;
}

/* The row from `first` to `end` that best parts those of one offset from those of the next. */
static int32_t turning_row(const ranks *r, int32_t first, int32_t end, int32_t before,
                           int32_t after) {
  int32_t best = first;
  int64_t lead = 0;
  int64_t best_lead = 0;
  for (int32_t row = first; row + 1 < end; row++) {
    lead += misfit(r, row, after) - misfit(r, row, before);
    if (lead <= best_lead) continue;
    best_lead = lead;
    best = row + 1;
  }
  return best;
}

static jo_status close_stretch(jo_bytes *list, const ranks *r, jo_shift stretch, int32_t end) {
  if (stretch.offset == 0 || end == stretch.first) return JO_OK;
  stretch.count = end - stretch.first;
  stretch.correlation = correlation(r, stretch.first, stretch.count, stretch.offset);
  stretch.paired_correlation = correlation(r, stretch.first, stretch.count, 0);
  return jo_bytes_append(list, &stretch, sizeof stretch);
}

static jo_status walk(jo_bytes *list, const ranks *r) {
  jo_shift held = {0};
  int32_t last_fit = 0;
  /* Lengths may say nothing at all, as in summaries; fruitless searches then grow rare. */
  int32_t pause = STEP;
  for (int32_t row = 0; row < r->size;) {
    if (correlation(r, row, least(STEP, r->size - row), held.offset) >= FITS) {
      last_fit = most(held.first, row - STEP);
      pause = most(STEP, pause / 2);
      row += STEP;
      continue;
    }
    JO_TRY(jo_interrupt_poll());
    int32_t count = 0;
    int32_t offset = best_offset(r, row, held.offset, &count);
    if (offset == held.offset) {
      row += pause;
      pause = least(LONGEST_PAUSE, pause + pause / 2);
      continue;
    }
    last_fit = turning_row(r, last_fit, row + count, held.offset, offset);
    JO_TRY(close_stretch(list, r, held, last_fit));
    held = (jo_shift){.first = last_fit, .offset = offset};
    row = most(row + STEP, last_fit);
    pause = STEP;
  }
  return close_stretch(list, r, held, r->size);
}

jo_status jo_shifts_find(jo_shifts **shifts, const jo_corpus *corpus) {
  JO_FREED int8_t *sources = NULL;
  JO_FREED int8_t *targets = NULL;
  JO_TRY(rank_lengths(&sources, corpus, 0));
  JO_TRY(rank_lengths(&targets, corpus, 1));
  jo_shifts *made = NULL;
  JO_TRY(JO_ALLOCATE(made, 1));
  jo_bytes list = {0};
  jo_status status = walk(&list, &(ranks){jo_corpus_size(corpus), {sources, targets}});
  *made = (jo_shifts){(int32_t)(list.size / sizeof(jo_shift)), list.data};
  if (status == JO_OK)
    *shifts = made;
  else
    jo_shifts_free(made);
  return status;
}

void jo_shifts_free(jo_shifts *shifts) {
  if (shifts) free(shifts->list);
  free(shifts);
}
