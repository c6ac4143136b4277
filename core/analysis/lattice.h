/* MaxMatch (Dahlmeier and Ng, 2012): of all the ways to read a hypothesis as edits of its source,
 * the one that agrees best with an annotator. */
#ifndef JO_LATTICE_H
#define JO_LATTICE_H

#include "core/tensor/error.h"

/* Source words `start` to `end` - 1 become `length` words, which begin at `offset` in the ids. The
 * alternative corrections of one edit share its `number`, and are neighbours. */
typedef struct {
  int32_t number, start, end, offset, length;
} jo_gold_edit;

typedef struct {
  int32_t correct, proposed;
} jo_edit_counts;

/* `ids` holds the source, then the hypothesis, then the corrections. An edit may span up to
 * `max_unchanged` words that it keeps. The reading has the most gold edits, then the fewest steps
 * outside them, then the fewest other edits. Takes 17 bytes for each pair of words. */
jo_status jo_match_edits(jo_edit_counts *counts, const int32_t *ids, int32_t source_count,
                         int32_t hypothesis_count, const jo_gold_edit *gold, int32_t gold_count,
                         int32_t max_unchanged);

#endif
