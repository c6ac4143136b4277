/* The longest common subsequence of two runs of ids. */
#ifndef JO_SUBSEQUENCE_H
#define JO_SUBSEQUENCE_H

#include "core/tensor/error.h"

/* partners[i] is the place in `second` that first[i] is paired with, or -1. Where several
 * subsequences are longest, this is the one that rouge-score reads back, with its reference first.
 * Takes a step and a byte for each pair of ids. */
jo_status jo_common_subsequence(int32_t *partners, const int32_t *first, int32_t first_count,
                                const int32_t *second, int32_t second_count);

#endif
