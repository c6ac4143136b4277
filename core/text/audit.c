#include "core/text/audit.h"

#include "core/tensor/interrupt.h"
#include "kernels/random.h"

#include <math.h>
#include <string.h>

/* What two rows may have in common, in the order of the marks' bits. */
enum { SOURCE, TARGET, PAIR, PARTS, KEYS = 2 * PARTS };
enum { POLL_ROWS = 4096 };

static jo_status read_row(jo_text_pair *pair, const jo_corpus *corpus, int32_t row) {
  jo_corpus_get(corpus, row, pair);
  return row % POLL_ROWS == 0 ? jo_interrupt_poll() : JO_OK;
}

/* An open-addressed set of keys, at most two thirds full. A key of 0 stands for none. */
static size_t slots_for(int32_t count) { return (size_t)count + (size_t)count / 2 + 1; }

static size_t slot_of(const uint64_t *set, size_t slots, uint64_t key) {
  size_t slot = key % slots;
  while (set[slot] != 0 && set[slot] != key) slot = slot + 1 == slots ? 0 : slot + 1;
  return slot;
}

static uint64_t exact_key(jo_span text) { return jo_bytes_hash(0, text.bytes, text.size); }

static uint64_t part_key(const jo_text_pair *pair, int part) {
  if (part != PAIR) return exact_key(pair->side[part]);
  return jo_random_fold(exact_key(pair->side[SOURCE]), exact_key(pair->side[TARGET]));
}

static jo_status mark_repeats(uint8_t *marks, const jo_corpus *corpus, int part) {
  size_t slots = slots_for(jo_corpus_size(corpus));
  JO_FREED uint64_t *seen = NULL;
  JO_TRY(JO_ALLOCATE(seen, slots));
  for (int32_t row = 0; row < jo_corpus_size(corpus); row++) {
    jo_text_pair pair;
    JO_TRY(read_row(&pair, corpus, row));
    if (marks[row] & JO_MARK_EMPTY) continue;
    uint64_t key = part_key(&pair, part);
    size_t slot = slot_of(seen, slots, key);
    if (seen[slot] != 0) marks[row] |= JO_MARK_REPEATED_SOURCE << part;
    seen[slot] = key;
  }
  return JO_OK;
}

static double padded_characters(jo_span text) {
  int32_t count = JO_RATIO_ALLOWANCE;
  for (int64_t at = 0; at < text.size; at++) count += (text.bytes[at] & 0xC0) != 0x80;
  return count;
}

static double ratio_of(const jo_text_pair *pair) {
  return padded_characters(pair->side[TARGET]) / padded_characters(pair->side[SOURCE]);
}

static bool is_garbled(jo_span text) {
  return memchr(text.bytes, 0xEF, (size_t)text.size) &&
         memmem(text.bytes, (size_t)text.size, "\xEF\xBF\xBD", 3);
}

static uint8_t own_marks(jo_span source, jo_span target) {
  if (jo_bytes_blank(source.bytes, source.size) || jo_bytes_blank(target.bytes, target.size))
    return JO_MARK_EMPTY;
  bool is_copy =
      source.size == target.size && memcmp(source.bytes, target.bytes, (size_t)source.size) == 0;
  return (is_copy ? JO_MARK_COPY : 0) |
         (is_garbled(source) || is_garbled(target) ? JO_MARK_GARBLED : 0);
}

jo_status jo_audit_pairs(uint8_t *marks, double *usual_ratio, const jo_corpus *corpus,
                         double max_ratio) {
  jo_text_pair pair;
  double log_sum = 0;
  int32_t counted = 0;
  for (int32_t row = 0; row < jo_corpus_size(corpus); row++) {
    JO_TRY(read_row(&pair, corpus, row));
    marks[row] = own_marks(pair.side[SOURCE], pair.side[TARGET]);
    if (marks[row] & JO_MARK_EMPTY) continue;
    log_sum += log(ratio_of(&pair));
    counted++;
  }
  *usual_ratio = counted > 0 ? exp(log_sum / counted) : 1;
  for (int32_t row = 0; row < jo_corpus_size(corpus); row++) {
    JO_TRY(read_row(&pair, corpus, row));
    double times = ratio_of(&pair) / *usual_ratio;
    if (!(marks[row] & JO_MARK_EMPTY) && fmax(times, 1 / times) > max_ratio)
      marks[row] |= JO_MARK_RATIO;
  }
  for (int part = 0; part < PARTS; part++) JO_TRY(mark_repeats(marks, corpus, part));
  return JO_OK;
}

/* The exact keys of a row's parts, and then those that ignore case and spacing. */
static jo_status read_keys(uint64_t keys[KEYS], const jo_corpus *corpus, int32_t row) {
  jo_text_pair pair;
  JO_TRY(read_row(&pair, corpus, row));
  for (int side = SOURCE; side <= TARGET; side++) {
    jo_span text = pair.side[side];
    bool is_blank = jo_bytes_blank(text.bytes, text.size);
    keys[side] = is_blank ? 0 : exact_key(text);
    keys[PARTS + side] = is_blank ? 0 : jo_bytes_hash_letters(text.bytes, text.size);
  }
  for (uint64_t *key = keys; key < keys + KEYS; key += PARTS)
    key[PAIR] = key[SOURCE] && key[TARGET] ? jo_random_fold(key[SOURCE], key[TARGET]) : 0;
  return JO_OK;
}

/* A set for each kind of key of the smaller corpus, and which of its keys the larger one has. */
typedef struct {
  size_t slots;
  uint64_t *sets;
  bool *met;
} meeting;

typedef enum { ENTER, VISIT, ASK } pass;

static jo_status meet(uint8_t *marks, const jo_corpus *corpus, meeting m, pass doing) {
  for (int32_t row = 0; row < jo_corpus_size(corpus); row++) {
    uint64_t keys[KEYS];
    unsigned shared = 0;
    JO_TRY(read_keys(keys, corpus, row));
    for (size_t kind = 0; kind < KEYS; kind++) {
      if (keys[kind] == 0) continue;
      size_t slot = kind * m.slots + slot_of(m.sets + kind * m.slots, m.slots, keys[kind]);
      if (doing == ENTER) m.sets[slot] = keys[kind];
      if (doing == VISIT) m.met[slot] = m.sets[slot] != 0;
      if (m.met[slot]) shared |= 1U << kind;
    }
    unsigned exact = shared % JO_NEAR_SOURCE;
    marks[row] = (uint8_t)(shared & ~(exact << PARTS));
  }
  return JO_OK;
}

jo_status jo_audit_overlap(uint8_t *marks, const jo_corpus *corpus, uint8_t *other_marks,
                           const jo_corpus *other) {
  const jo_corpus *corpora[2] = {corpus, other};
  uint8_t *marked[2] = {marks, other_marks};
  int small = jo_corpus_size(other) < jo_corpus_size(corpus);
  size_t slots = slots_for(jo_corpus_size(corpora[small]));
  JO_FREED uint64_t *sets = NULL;
  JO_FREED bool *met = NULL;
  JO_TRY(JO_ALLOCATE(sets, KEYS * slots));
  JO_TRY(JO_ALLOCATE(met, KEYS * slots));
  meeting m = {slots, sets, met};
  JO_TRY(meet(marked[small], corpora[small], m, ENTER));
  JO_TRY(meet(marked[!small], corpora[!small], m, VISIT));
  return meet(marked[small], corpora[small], m, ASK);
}
