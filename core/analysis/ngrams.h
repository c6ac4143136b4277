/* Clipped n-gram counts, which BLEU, chrF, ROUGE-N and GLEU share. */
#ifndef JO_NGRAMS_H
#define JO_NGRAMS_H

#include "core/tensor/error.h"

/* Sequence i is ids[offsets[i]] to ids[offsets[i + 1] - 1]. The first of the `count` is the
 * hypothesis, and the rest are references. matches[n - 1] counts the hypothesis's n-grams, each at
 * most as often as any one reference has it. With `last_forbids`, the last sequence is no
 * reference, and the n-grams that it has do not count. Time is linear in the ids and the order. */
jo_status jo_ngram_matches(int32_t *matches, int32_t max_order, const int32_t *ids,
                           const int32_t *offsets, int32_t count, bool last_forbids);

#endif
