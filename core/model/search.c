#include "core/model/search.h"

#include "core/model/choices_internal.h"
#include "core/tensor/stream.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A live hypothesis, or a way to extend one. */
typedef struct {
  double logp;
  int32_t parent, token;
  int32_t place; /* of a sample, among its sentence's */
} extension;

/* The live rows, sentence by sentence. A finished sentence has none. */
typedef struct {
  extension *rows;
  int32_t *offsets;
} frontier;

typedef struct {
  const jo_search_options *options;
  jo_cache cache;
  frontier live, next;
  int32_t next_count;
  jo_hypotheses *found;
} search;

static void close_search(search *s) {
  jo_cache_close(&s->cache);
  free(s->live.rows);
  free(s->live.offsets);
  free(s->next.rows);
  free(s->next.offsets);
  jo_hypotheses_free(s->found);
}

void jo_hypotheses_free(jo_hypotheses *hypotheses) {
  if (!hypotheses) return;
  for (int64_t i = 0; i < hypotheses->count; i++) free(hypotheses->places[i].ids);
  free(hypotheses->places);
  free(hypotheses);
}

/* For a hypothesis that has just been extended, by the end marker or any other token. */
static double score_of(const search *s, double logp) {
  double n = (double)s->cache.length;
  return logp / pow(s->options->wu_penalty ? (5 + n) / 6 : n, s->options->length_penalty);
}

static jo_status finish(jo_hypothesis *hypothesis, const search *s, extension ending) {
  int64_t length = s->cache.length - 1;
  int32_t *ids = NULL;
  JO_TRY(JO_ALLOCATE(ids, length + 1));
  memcpy(ids, jo_cache_output(&s->cache, ending.parent), (size_t)length * sizeof *ids);
  if (ending.token != s->options->end_id) ids[length++] = ending.token;
  free(hypothesis->ids);
  *hypothesis = (jo_hypothesis){ids, (int32_t)length, ending.logp, score_of(s, ending.logp)};
  return JO_OK;
}

static jo_status keep_if_among_best(jo_hypothesis *best, const search *s, extension ending) {
  int32_t at = s->options->beam - 1;
  if (best[at].ids && best[at].score >= score_of(s, ending.logp)) return JO_OK;
  JO_TRY(finish(&best[at], s, ending));
  jo_hypothesis added = best[at];
  for (; at > 0 && (!best[at - 1].ids || best[at - 1].score < added.score); at--)
    best[at] = best[at - 1];
  best[at] = added;
  return JO_OK;
}

/* Writes a sentence's extensions, best first, and returns how many. */
static size_t list_extensions(extension *listed, const search *s, int64_t sentence,
                              const jo_choices *choices) {
  const jo_extension *ranked = choices->ranked + sentence * choices->count;
  int64_t i = 0;
  for (; i < choices->count && ranked[i].id >= 0; i++) {
    const extension *row = &s->live.rows[ranked[i].row];
    listed[i] = (extension){row->logp + ranked[i].logp, ranked[i].row, ranked[i].id, row->place};
  }
  return (size_t)i;
}

/* An ending counts only if it ranks within the beam; the best `beam` others go on. */
static jo_status advance_beam(search *s, int64_t sentence, const extension *listed, size_t count) {
  const jo_search_options *options = s->options;
  jo_hypothesis *best = s->found->places + sentence * options->beam;
  bool persist = options->persist && options->beam > 1;
  bool cut = persist && s->cache.length == options->max_lengths[sentence];
  int32_t first = s->next_count;
  for (size_t rank = 0; rank < count && s->next_count - first < options->beam; rank++) {
    if (listed[rank].token != options->end_id && !cut)
      s->next.rows[s->next_count++] = listed[rank];
    else if (rank < (size_t)options->beam)
      JO_TRY(keep_if_among_best(best, s, listed[rank]));
  }
  const jo_hypothesis *worst = &best[options->beam - 1];
  if (!worst->ids || s->next_count == first) return JO_OK;
  bool promising = score_of(s, s->next.rows[first].logp) > worst->score;
  if (!persist || !promising) s->next_count = first;
  return JO_OK;
}

static jo_status advance_samples(search *s, jo_hypothesis *samples, const extension *listed,
                                 size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (listed[i].token != s->options->end_id)
      s->next.rows[s->next_count++] = listed[i];
    else
      JO_TRY(finish(&samples[listed[i].place], s, listed[i]));
  }
  return JO_OK;
}

/* A draw depends on its sentence's key, its sample and its step, and so not on the batch. */
static void derive_keys(uint64_t *keys, const search *s) {
  for (int64_t sentence = 0; sentence < s->cache.sentences; sentence++)
    for (int32_t r = s->live.offsets[sentence]; r < s->live.offsets[sentence + 1]; r++) {
      uint64_t key = jo_stream_fold(s->options->sample_keys[sentence], s->live.rows[r].place);
      keys[r] = jo_stream_fold(key, s->cache.length);
    }
}

static jo_status choose_for_live_rows(jo_choices *choices, search *s) {
  int32_t rows = s->live.offsets[s->cache.sentences];
  JO_FREED int32_t *parents = NULL;
  JO_FREED int32_t *tokens = NULL;
  JO_FREED double *totals = NULL;
  JO_FREED uint64_t *keys = NULL;
  JO_TRY(JO_ALLOCATE(parents, rows));
  JO_TRY(JO_ALLOCATE(tokens, rows));
  JO_TRY(JO_ALLOCATE(totals, rows));
  for (int32_t r = 0; r < rows; r++) {
    parents[r] = s->live.rows[r].parent;
    tokens[r] = s->live.rows[r].token;
    totals[r] = s->live.rows[r].logp;
  }
  if (s->options->sample_keys) {
    JO_TRY(JO_ALLOCATE(keys, rows));
    derive_keys(keys, s);
  }
  JO_SCOPED jo_tensor *logits = NULL;
  JO_TRY(jo_cache_step(&logits, &s->cache, s->live.offsets, parents, tokens));
  jo_live_rows live = {s->live.offsets, totals, keys};
  return jo_choose(choices, logits, &s->cache, &live, s->options);
}

static jo_status step(search *s) {
  __attribute__((cleanup(jo_choices_free))) jo_choices choices = {0};
  JO_FREED extension *listed = NULL;
  JO_TRY(choose_for_live_rows(&choices, s));
  JO_TRY(JO_ALLOCATE(listed, choices.count));
  s->next_count = 0;
  for (int64_t sentence = 0; sentence < s->cache.sentences; sentence++) {
    jo_hypothesis *places = s->found->places + sentence * s->options->beam;
    size_t count = list_extensions(listed, s, sentence, &choices);
    JO_TRY(s->options->sample_keys ? advance_samples(s, places, listed, count)
                                   : advance_beam(s, sentence, listed, count));
    s->next.offsets[sentence + 1] = s->next_count;
  }
  frontier done = s->live;
  s->live = s->next;
  s->next = done;
  return JO_OK;
}

static jo_status start(search *s) {
  const jo_search_options *options = s->options;
  int64_t sentences = s->cache.sentences;
  int64_t places = sentences * options->beam;
  JO_REQUIRE(places <= INT32_MAX, "generate: too many hypotheses at once");
  JO_TRY(JO_ALLOCATE(s->found, 1));
  JO_TRY(JO_ALLOCATE(s->found->places, places));
  s->found->count = places;
  JO_TRY(JO_ALLOCATE(s->live.rows, places));
  JO_TRY(JO_ALLOCATE(s->next.rows, places));
  JO_TRY(JO_ALLOCATE(s->live.offsets, sentences + 1));
  JO_TRY(JO_ALLOCATE(s->next.offsets, sentences + 1));
  int32_t rows = 0;
  for (int64_t sentence = 0; sentence < sentences; sentence++) {
    JO_REQUIRE(options->max_lengths[sentence] < JO_LONGEST_SENTENCE,
               "generate: outputs must stay under %d tokens", JO_LONGEST_SENTENCE);
    for (int32_t place = 0; place < (options->sample_keys ? options->beam : 1); place++)
      s->live.rows[rows++] = (extension){.token = options->start_id, .place = place};
    s->live.offsets[sentence + 1] = rows;
  }
  return JO_OK;
}

static jo_status run(search *s, jo_model *model, jo_tensor *memory, jo_tensor *memory_offsets) {
  JO_TRY(jo_cache_open(&s->cache, model, memory, memory_offsets, s->options->precision));
  JO_TRY(start(s));
  while (s->live.offsets[s->cache.sentences] > 0) JO_TRY(step(s));
  return JO_OK;
}

jo_status jo_search(jo_hypotheses **found, jo_model *model, jo_tensor *memory,
                    jo_tensor *memory_offsets, const jo_search_options *options) {
  JO_REQUIRE(options->beam > 0 && options->beam <= JO_WIDEST_BEAM,
             "generate: the beam must be from 1 to %d", JO_WIDEST_BEAM);
  JO_REQUIRE(options->end_id >= 0 && options->end_id < model->config.vocab_size,
             "generate: the end marker %d is outside the vocabulary", options->end_id);
  __attribute__((cleanup(close_search))) search s = {.options = options};
  bool recording = jo_set_recording(false);
  jo_status status = run(&s, model, memory, memory_offsets);
  jo_set_recording(recording);
  JO_TRY(status);
  *found = s.found;
  s.found = NULL;
  return JO_OK;
}
