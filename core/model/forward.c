/* The pass over whole sentences, which training and scoring use. */
#include "core/model/model_internal.h"

#include "core/ops/attention.h"
#include "core/ops/layout.h"

jo_status jo_check_states(jo_segments *segments, const char *op, const jo_model *model,
                          const jo_tensor *x, const jo_tensor *offsets) {
  JO_TRY(jo_check_floats(op, x, model->embedding));
  JO_TRY(jo_check_matrix(op, x, model->config.width));
  JO_TRY(jo_read_segments_of(segments, op, offsets, x));
  JO_REQUIRE(segments->longest <= JO_LONGEST_SENTENCE,
             "%s: a sentence of %lld tokens is past the limit of %d", op,
             (long long)segments->longest, JO_LONGEST_SENTENCE);
  return JO_OK;
}

jo_status jo_model_lookup(jo_tensor **y, jo_model *model, jo_tensor *ids) {
  JO_TRY(jo_check_indices("lookup", "token id", ids, 0, model->config.vocab_size));
  return jo_gather_rows(y, model->embedding, ids, model->config.embedding_scale);
}

typedef struct {
  const jo_model *model;
  const jo_stack *stack;
  const jo_pass *pass;
  jo_tensor *offsets, *memory, *memory_offsets, *bias;
} sentences;

static jo_status attend(jo_tensor **y, void *context, int index, jo_tensor *projected,
                        jo_dropout dropout) {
  const sentences *s = context;
  const jo_sublayer *sublayer = &s->stack->sublayers[index];
  bool own = sublayer->kind == JO_SELF_ATTENTION;
  JO_SCOPED jo_tensor *keys_values = NULL;
  if (!own) JO_TRY(jo_project(&keys_values, s->memory, sublayer->memory, s->pass));
  jo_attention_options options = {.heads = s->model->config.heads,
                                  .query_offsets = s->offsets,
                                  .key_offsets = own ? s->offsets : s->memory_offsets,
                                  .causal = own && s->stack->decoder,
                                  .scale = s->model->config.attention_scale,
                                  .bias = own ? s->bias : NULL,
                                  .dropout = dropout};
  if (s->pass->attended)
    s->pass->attended[index] = (jo_attended){
        jo_tensor_retain(projected), jo_tensor_retain(keys_values), jo_tensor_retain(options.bias)};
  return jo_attention(y, projected, keys_values, &options);
}

static jo_status run(jo_tensor **y, jo_tensor *x, sentences s) {
  JO_SCOPED jo_tensor *bias = NULL;
  JO_TRY(jo_position_bias(&bias, s.model, s.stack));
  s.bias = bias;
  return jo_stack_run(y, s.model, s.stack, x, s.pass, attend, &s);
}

jo_status jo_model_encode(jo_tensor **y, jo_model *model, jo_tensor *x, jo_tensor *offsets,
                          const jo_pass *pass) {
  jo_segments sources;
  JO_TRY(jo_check_states(&sources, "encode", model, x, offsets));
  return run(y, x, (sentences){model, &model->encoder, pass, offsets, NULL, NULL, NULL});
}

jo_status jo_model_decode(jo_tensor **y, jo_model *model, jo_tensor *x, jo_tensor *offsets,
                          jo_tensor *memory, jo_tensor *memory_offsets, const jo_pass *pass) {
  jo_segments targets;
  jo_segments sources;
  JO_TRY(jo_check_states(&targets, "decode", model, x, offsets));
  JO_TRY(jo_check_states(&sources, "decode", model, memory, memory_offsets));
  JO_REQUIRE(targets.count == sources.count, "decode: %lld targets, but %lld sources",
             (long long)targets.count, (long long)sources.count);
  return run(y, x,
             (sentences){model, &model->decoder, pass, offsets, memory, memory_offsets, NULL});
}
