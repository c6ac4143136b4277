/* Stretches of a corpus whose targets are out of step with their sources, judged by length: a
 * long sentence has a long translation. */
#ifndef JO_SHIFT_H
#define JO_SHIFT_H

#include "core/text/corpus.h"

enum { JO_SHIFT_REACH = 128 }; /* the most rows by which one slip can move the targets */

typedef struct {
  int32_t first, count; /* rows, from 0 */
  int32_t offset;       /* the target of row i's source is in row i + offset; never 0 */
  /* Of the lengths' local ranks: at that offset, and as the pairs stand. */
  double correlation, paired_correlation;
} jo_shift;

typedef struct {
  int32_t count;
  jo_shift *list; /* in order */
} jo_shifts;

jo_status jo_shifts_find(jo_shifts **shifts, const jo_corpus *corpus);
void jo_shifts_free(jo_shifts *shifts);

#endif
