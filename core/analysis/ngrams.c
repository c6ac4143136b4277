#include "core/analysis/ngrams.h"

#include "kernels/random.h"

#include <string.h>

enum { ABSENT = -1 };

/* One distinct n-gram of the hypothesis. Its slot in the table is its name, so an n-gram is the
 * name of its first n - 1 ids and one id more, and comparing two costs the same at every order. */
typedef struct {
  int32_t prefix, last;
  int32_t in_hypothesis; /* 0 in a free slot */
  int32_t reference, in_reference, allowed;
} ngram;

static int32_t find_slot(const ngram *table, uint32_t mask, int32_t prefix, int32_t last) {
  uint32_t slot = jo_mix32(jo_mix32((uint32_t)prefix) + (uint32_t)last) & mask;
  while (table[slot].in_hypothesis && (table[slot].prefix != prefix || table[slot].last != last))
    slot = (slot + 1) & mask;
  return (int32_t)slot;
}

static void count_in_reference(ngram *found, int32_t reference, bool forbids) {
  found->in_reference = found->reference == reference ? found->in_reference + 1 : 1;
  found->reference = reference;
  if (found->in_reference > found->allowed) found->allowed = found->in_reference;
  if (forbids) found->allowed = 0;
}

jo_status jo_ngram_matches(int32_t *matches, int32_t max_order, const int32_t *ids,
                           const int32_t *offsets, int32_t count, bool last_forbids) {
  size_t slots = 2;
  while (slots < 2 * (size_t)offsets[1]) slots *= 2;
  JO_FREED ngram *table = NULL;
  JO_FREED int32_t *names = NULL; /* of the n-gram that starts at each place */
  JO_TRY(JO_ALLOCATE(table, slots));
  JO_TRY(JO_ALLOCATE(names, offsets[count] + 1));

  for (int32_t order = 1; order <= max_order; order++) {
    memset(table, 0, slots * sizeof *table);
    for (int32_t sequence = 0; sequence < count; sequence++) {
      for (int32_t at = offsets[sequence]; at + order <= offsets[sequence + 1]; at++) {
        if (names[at] == ABSENT) continue;
        int32_t last = ids[at + order - 1], slot = find_slot(table, slots - 1, names[at], last);
        ngram *found = &table[slot];
        if (sequence == 0) {
          *found = (ngram){names[at], last, .in_hypothesis = found->in_hypothesis + 1};
        } else if (found->in_hypothesis) {
          count_in_reference(found, sequence, last_forbids && sequence == count - 1);
        }
        names[at] = found->in_hypothesis ? slot : ABSENT;
      }
    }
    matches[order - 1] = 0;
    for (const ngram *each = table; each < table + slots; each++)
      matches[order - 1] +=
          each->in_hypothesis < each->allowed ? each->in_hypothesis : each->allowed;
  }
  return JO_OK;
}
