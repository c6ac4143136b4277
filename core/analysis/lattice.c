/* Cell (i, j) lies after i source words and j hypothesis words. The reference scorer adds an arc
 * for every run of steps that could be one edit, which takes hours on a garbled sentence. Here a
 * path carries the state of its open edit instead, so the work is linear in the cells. */
#include "core/analysis/lattice.h"

#include "core/tensor/interrupt.h"

#include <string.h>

/* The steps into a cell that lie on a cheapest alignment. */
enum { DELETE = 1, INSERT = 2, REPLACE = 4, KEEP = 8, REACHED = 16 };
enum { FAR = 1 << 29 };

typedef struct {
  int32_t correct, steps, wrong;
} reading;

static const reading NO_READING = {-FAR, 0, 0};

typedef struct {
  const int32_t *ids, *source, *hypothesis;
  int64_t rows, columns, states; /* an open edit has kept 0 to states - 1 words */
  uint8_t *steps;
  int32_t *costs;  /* scratch, a value for each cell */
  reading *closed; /* the best way to each cell that ends between edits */
  reading *open;   /* [2, columns, states]: the best ways that end inside one, for two rows */
} lattice;

static int32_t least(int32_t a, int32_t b) { return a < b ? a : b; }

static void fill_costs(const lattice *l, int32_t replacing) {
  for (int64_t i = 0; i < l->rows; i++) {
    int32_t *row = l->costs + i * l->columns;
    for (int64_t j = 0; j < l->columns; j++) {
      if (i == 0 || j == 0) {
        row[j] = i + j;
      } else {
        int32_t across = l->source[i - 1] == l->hypothesis[j - 1] ? 0 : replacing;
        row[j] =
            least(row[j - l->columns - 1] + across, least(row[j - l->columns], row[j - 1]) + 1);
      }
    }
  }
}

static void mark_step(const lattice *l, int64_t from, int64_t to, int32_t cost, uint8_t step) {
  if (l->costs[from] + cost != l->costs[to]) return;
  l->steps[to] |= step;
  l->steps[from] |= REACHED;
}

/* Adds every alignment that is cheapest when replacing a word costs `replacing`. */
static void add_alignments(const lattice *l, int32_t replacing) {
  fill_costs(l, replacing);
  l->steps[l->rows * l->columns - 1] |= REACHED;
  for (int64_t i = l->rows - 1; i >= 0; i--) {
    for (int64_t j = l->columns - 1; j >= 0; j--) {
      int64_t cell = i * l->columns + j;
      if (!(l->steps[cell] & REACHED)) continue;
      l->steps[cell] &= ~REACHED;
      if (i > 0) mark_step(l, cell - l->columns, cell, 1, DELETE);
      if (j > 0) mark_step(l, cell - 1, cell, 1, INSERT);
      if (i == 0 || j == 0) continue;
      bool same = l->source[i - 1] == l->hypothesis[j - 1];
      mark_step(l, cell - l->columns - 1, cell, same ? 0 : replacing, same ? KEEP : REPLACE);
    }
  }
}

/* Whether the lattice has the gold edit, with its correction at hypothesis word `first`. */
static bool has_edit(const lattice *l, const jo_gold_edit *edit, int64_t first) {
  size_t bytes = edit->length * sizeof *l->ids;
  const int32_t *correction = l->ids + edit->offset;
  if (memcmp(l->hypothesis + first, correction, bytes) != 0) return false;
  if (edit->end - edit->start == edit->length &&
      memcmp(l->source + edit->start, correction, bytes) == 0)
    return false;

  int32_t *kept = l->costs; /* the fewest words kept on the way to each cell of a row */
  for (int64_t i = edit->start; i <= edit->end; i++) {
    int32_t diagonal = FAR;
    for (int64_t j = 0; j <= edit->length; j++) {
      uint8_t steps = l->steps[i * l->columns + first + j];
      int32_t above = i > edit->start ? kept[j] : FAR;
      kept[j] = i == edit->start && j == 0 ? 0 : FAR;
      if (steps & DELETE) kept[j] = least(kept[j], above);
      if (steps & INSERT && j > 0) kept[j] = least(kept[j], kept[j - 1]);
      if (steps & (REPLACE | KEEP)) kept[j] = least(kept[j], diagonal + (steps & KEEP ? 1 : 0));
      diagonal = above;
    }
  }
  return kept[edit->length] < l->states;
}

static void offer(reading *best, reading from, int32_t correct, int32_t steps, int32_t wrong) {
  if (from.correct < 0) return;
  reading next = {from.correct + correct, from.steps + steps, from.wrong + wrong};
  bool shorter = next.steps != best->steps ? next.steps < best->steps : next.wrong < best->wrong;
  if (next.correct != best->correct ? next.correct > best->correct : shorter) *best = next;
}

static reading *open_at(const lattice *l, int64_t i, int64_t j) {
  return l->open + (i % 2 * l->columns + j) * l->states;
}

/* Extends the readings at the cell `down` rows above and `right` columns before (i, j). */
static void take_step(const lattice *l, int64_t i, int64_t j, int down, int right, bool keeps) {
  reading *closed = &l->closed[i * l->columns + j], before = closed[-down * l->columns - right];
  reading *open = open_at(l, i, j);
  const reading *open_before = open_at(l, i - down, j - right);
  offer(keeps ? closed : open, before, 0, 1, !keeps);
  for (int64_t kept = keeps; kept < l->states; kept++)
    offer(&open[kept], open_before[kept - keeps], 0, 1, 0);
  for (int64_t kept = 0; kept < l->states; kept++) offer(closed, open[kept], 0, 0, 0);
}

static void step_down(const lattice *l, int64_t i) {
  for (int64_t j = 0; j < l->columns; j++) {
    uint8_t steps = l->steps[i * l->columns + j];
    l->closed[i * l->columns + j] = i == 0 && j == 0 ? (reading){0, 0, 0} : NO_READING;
    for (int64_t kept = 0; kept < l->states; kept++) open_at(l, i, j)[kept] = NO_READING;
    if (steps & DELETE) take_step(l, i, j, 1, 0, false);
    if (steps & (REPLACE | KEEP)) take_step(l, i, j, 1, 1, steps & KEEP);
  }
}

static void step_right(const lattice *l, int64_t i) {
  for (int64_t j = 1; j < l->columns; j++)
    if (l->steps[i * l->columns + j] & INSERT) take_step(l, i, j, 0, 1, false);
}

/* Right to left, so that a hypothesis that inserts a word twice is not right twice. */
static void take_gold(const lattice *l, const jo_gold_edit *alternatives, int32_t count) {
  for (int64_t j = l->columns - 1; j >= 0; j--) {
    for (const jo_gold_edit *edit = alternatives; edit < alternatives + count; edit++) {
      if (j < edit->length) continue;
      reading before = l->closed[edit->start * l->columns + j - edit->length];
      if (before.correct >= 0 && has_edit(l, edit, j - edit->length))
        offer(&l->closed[edit->end * l->columns + j], before, 1, 0, 0);
    }
  }
}

/* Takes the gold edits that end in row i: either its insertions, in their order, or the others. */
static jo_status take_row_gold(const lattice *l, int64_t i, const jo_gold_edit *gold, int32_t count,
                               bool insertions) {
  for (int32_t first = 0, next = 0; first < count; first = next) {
    while (next < count && gold[next].number == gold[first].number) next++;
    if (gold[first].end != i || (gold[first].start == i) != insertions) continue;
    JO_TRY(jo_interrupt_poll());
    take_gold(l, gold + first, next - first);
    if (insertions) step_right(l, i);
  }
  return JO_OK;
}

jo_status jo_match_edits(jo_edit_counts *counts, const int32_t *ids, int32_t source_count,
                         int32_t hypothesis_count, const jo_gold_edit *gold, int32_t gold_count,
                         int32_t max_unchanged) {
  int64_t rows = source_count + 1, columns = hypothesis_count + 1;
  int64_t states = least(max_unchanged, least(source_count, hypothesis_count)) + 1;
  JO_FREED uint8_t *steps = NULL;
  JO_FREED int32_t *costs = NULL;
  JO_FREED reading *closed = NULL, *open = NULL;
  JO_TRY(JO_ALLOCATE(steps, rows * columns));
  JO_TRY(JO_ALLOCATE(costs, rows * columns));
  JO_TRY(JO_ALLOCATE(closed, rows * columns));
  JO_TRY(JO_ALLOCATE(open, 2 * columns * states));
  const lattice l = {ids,    ids, ids + source_count, rows, columns, states, steps, costs,
                     closed, open};

  add_alignments(&l, 1);
  add_alignments(&l, 2);
  for (int64_t i = 0; i < rows; i++) {
    JO_TRY(jo_interrupt_poll());
    step_down(&l, i);
    JO_TRY(take_row_gold(&l, i, gold, gold_count, false));
    step_right(&l, i);
    JO_TRY(take_row_gold(&l, i, gold, gold_count, true));
  }
  reading best = closed[rows * columns - 1];
  *counts = (jo_edit_counts){best.correct, best.correct + best.wrong};
  return JO_OK;
}
