/* What is wrong with the pairs of a corpus, as a byte of marks for each row, which starts at 0.
 * Texts are compared by 64-bit hashes. */
#ifndef JO_AUDIT_H
#define JO_AUDIT_H

#include "core/text/corpus.h"

/* A pair with a blank side gets no other mark. A repeat is any but the first. */
enum {
  JO_MARK_EMPTY = 1,
  JO_MARK_GARBLED = 2, /* holds U+FFFD */
  JO_MARK_COPY = 4,
  JO_MARK_RATIO = 8,
  JO_MARK_REPEATED_SOURCE = 16,
  JO_MARK_REPEATED_TARGET = 32,
  JO_MARK_DUPLICATE = 64
};

/* Added to both sides' characters, so that "No." may stand for "Auf keinen Fall.". */
enum { JO_RATIO_ALLOWANCE = 5 };

/* A pair's ratio is its target's characters over its source's. It is marked if it is more than
 * `max_ratio` times above or below `usual_ratio`, the geometric mean. */
jo_status jo_audit_pairs(uint8_t *marks, double *usual_ratio, const jo_corpus *corpus,
                         double max_ratio);

/* What a row has in common with some row of the other corpus. NEAR is up to case and spacing, but
 * not exactly. A blank side equals nothing. */
enum {
  JO_SAME_SOURCE = 1,
  JO_SAME_TARGET = 2,
  JO_SAME_PAIR = 4,
  JO_NEAR_SOURCE = 8,
  JO_NEAR_TARGET = 16,
  JO_NEAR_PAIR = 32
};

/* Needs memory only for the smaller corpus. */
jo_status jo_audit_overlap(uint8_t *marks, const jo_corpus *corpus, uint8_t *other_marks,
                           const jo_corpus *other);

#endif
