/* A corpus as token ids, and its division into batches. Rows count from 0, and callers keep them
 * in range. Arrays of two are source, target. */
#ifndef JO_ENCODED_H
#define JO_ENCODED_H

#include "core/text/tokenizer.h"

typedef struct jo_encoded jo_encoded;

typedef struct {
  int32_t added[2]; /* tokens that a side's length counts but that are not stored */
  int32_t cap[2];   /* on that length; more than `added` */
  int32_t longest;  /* of a side with more tokens, only that is sure, and not how many */
} jo_length_rules;

typedef struct {
  int32_t cut[2]; /* sentences that the caps shortened */
  int32_t longest, longest_row;
} jo_length_report;

jo_status jo_encoded_new(jo_encoded **encoded, const jo_corpus *corpus,
                         const jo_tokenizer *tokenizer, const jo_length_rules *rules,
                         jo_length_report *report);
void jo_encoded_release(jo_encoded *encoded);

void jo_encoded_get(const jo_encoded *encoded, int32_t row, int side, jo_token_span *tokens);

/* Whether a cap shortened either side. */
bool jo_encoded_was_cut(const jo_encoded *encoded, int32_t row);

/* Whether either side had an unknown token before it was cut. */
bool jo_encoded_has_unknown(const jo_encoded *encoded, int32_t row);

/* How many of the `count` rows, from the first, make a batch: at least one, and no more than keep
 * both sides within `max_tokens`. */
int32_t jo_encoded_fit(const jo_encoded *encoded, const int32_t *rows, int32_t count,
                       int32_t max_tokens);

#endif
