/* Greedy, beam and sampled decoding. Lengths count tokens before the end marker. */
#ifndef JO_SEARCH_H
#define JO_SEARCH_H

#include "core/model/model.h"

enum { JO_WIDEST_BEAM = 4096 };

typedef struct {
  jo_dtype precision;
  int32_t start_id, end_id;
  int32_t beam; /* hypotheses kept, or samples drawn, for each sentence; a beam of 1 is greedy */
  float temperature;
  int32_t min_length;
  const int32_t *max_lengths; /* for each sentence; the end marker is forced there */
  int32_t no_repeat_ngram;    /* 0 for no blocking */
  /* The tokens with which each sentence must begin, packed, and their offsets; or both NULL. */
  const int32_t *beginnings, *beginning_offsets;

  /* A hypothesis of n tokens, end marker included, scores logp / n^length_penalty, or with
   * `wu_penalty` logp / ((5 + n) / 6)^length_penalty. */
  double length_penalty;
  bool wu_penalty;
  /* A sentence stops once `beam` hypotheses have ended; with `persist`, only when besides no live
   * one, scored at its present length, beats the worst of them. A beam's hypotheses then also
   * end at the greatest length as they are, with no end marker to pay for, as in transformers. */
  bool persist;

  const uint64_t *sample_keys; /* for each sentence, to sample; NULL to search */
  int32_t top_k;
  float top_p;
} jo_search_options;

typedef struct {
  int32_t *ids; /* NULL in an unused place */
  int32_t length;
  double logp, score;
} jo_hypothesis;

/* `beam` places for each sentence: a search's best first, samples in the order of their streams. */
typedef struct {
  int64_t count;
  jo_hypothesis *places;
} jo_hypotheses;

jo_status jo_search(jo_hypotheses **found, jo_model *model, jo_tensor *memory,
                    jo_tensor *memory_offsets, const jo_search_options *options);
void jo_hypotheses_free(jo_hypotheses *hypotheses);

#endif
