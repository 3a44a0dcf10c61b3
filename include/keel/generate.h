/* Generating tokens with a language model that LiteRT's exporters made. The conventions of keel.h
 * apply, and one thread at a time uses a generator. docs/language-models.md is the guide. */
#ifndef KEEL_GENERATE_H_
#define KEEL_GENERATE_H_

#include "keel/keel.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One conversation: its tokens, and the KV cache that the model has computed from them. The model
 * runs only when a result is asked for, and only on the tokens that the cache lacks. A run that is
 * cancelled or fails keeps the tokens, and the next call takes up the work. */
typedef struct keel_generator keel_generator;

typedef struct keel_generator_options {
  size_t struct_size;
  /* For each of its runners; NULL for the defaults. It must choose no signature, shared state,
   * extra outputs or `skip_padding`. */
  const keel_runner_options* runner;
  /* For a model that takes embeddings. NULL for the embedder in the model's container. */
  keel_model* embedder;
} keel_generator_options;

/* Fails with KEEL_UNSUPPORTED for a model whose signatures it does not understand. */
KEEL_API keel_status keel_generator_create(keel_model* model, const keel_generator_options* options,
                                           keel_generator** generator);
KEEL_API void keel_generator_release(keel_generator* generator);

typedef struct keel_generator_info {
  size_t struct_size;
  size_t capacity; /* The most tokens that a conversation can have. */
  size_t vocabulary_size;
  size_t token_count;
  const int32_t* tokens; /* Valid until the generator is next changed. */
  size_t cached_count;   /* How many of them the model need not read again. */
  int32_t threads;
  size_t max_saved_bytes; /* The size of a saved conversation that fills the cache. */
} keel_generator_info;

KEEL_API keel_status keel_generator_describe(const keel_generator* generator,
                                             keel_generator_info* info);

/* These three change the conversation, and run nothing. A token outside the vocabulary, or one too
 * many for the cache, is KEEL_INVALID_ARGUMENT. */
KEEL_API keel_status keel_generator_append(keel_generator* generator, const int32_t* tokens,
                                           size_t count);
/* Replaces the conversation, but keeps the cache of the beginning that both share. */
KEEL_API keel_status keel_generator_set_tokens(keel_generator* generator, const int32_t* tokens,
                                               size_t count);
/* Keeps the first `count` tokens. */
KEEL_API keel_status keel_generator_rewind(keel_generator* generator, size_t count);

/* Plans and packs weights for reading the tokens that the cache lacks. Optional: the first run does
 * it otherwise. */
KEEL_API keel_status keel_generator_prepare(keel_generator* generator);

/* The `vocabulary_size` logits of the next token, valid until the generator is next changed. The
 * conversation must not be empty. Here and below, `run` may be NULL, and applies to each run of a
 * signature. */
KEEL_API keel_status keel_generator_logits(keel_generator* generator, const keel_run_options* run,
                                           const float** logits);

/* Appends tokens, and gives the natural logarithm of each one's probability after all before it.
 * The conversation must not be empty. If a run fails, none is appended. */
KEEL_API keel_status keel_generator_score(keel_generator* generator, const int32_t* tokens,
                                          size_t count, const keel_run_options* run,
                                          float* log_probabilities);

/* Valid during the callback alone. Later versions may append fields. */
typedef struct keel_generated_token {
  int32_t id;
  /* By the model, before temperature, top-k and top-p. NaN unless it was asked for. */
  float log_probability;
  bool is_stop; /* It is a stop token, or completes a sequence that is one. */
} keel_generated_token;

typedef struct keel_generation_options {
  size_t struct_size;
  size_t max_tokens;  /* 0 for no limit but the cache. */
  double temperature; /* 0 takes the likeliest token, and makes the next three idle. */
  size_t top_k;       /* Draw among this many of the likeliest; 0 for all. */
  double top_p; /* Then among the fewest that have this share of the probability; 0 for all. */
  /* A draw depends only on this, the token's position and the logits. So a conversation goes on
   * alike whether it is generated in one call or many, or is saved and restored. */
  uint64_t seed;
  /* In addition to those whose ids the model's container gives. */
  const int32_t* stop_tokens;
  size_t stop_token_count;
  bool ignore_stop;
  bool log_probabilities;
  /* Optional. It is given each token once that is in the conversation; false ends the generation.
   */
  bool (*on_token)(void* user_data, const keel_generated_token* token);
  void* user_data;
} keel_generation_options;

/* Appends tokens up to and including a stop token, or until `max_tokens` or the callback ends it.
 * If the cache fills first, it fails with KEEL_INVALID_ARGUMENT. After any failure the conversation
 * keeps the tokens that were generated. */
KEEL_API keel_status keel_generator_generate(keel_generator* generator,
                                             const keel_generation_options* options,
                                             const keel_run_options* run);

/* Writes the tokens and the filled part of the cache, and sets `bytes` to their size. With NULL
 * `data` it only does the latter. The first save or restore reads the whole model, for a digest. */
KEEL_API keel_status keel_generator_save(keel_generator* generator, void* data, size_t capacity,
                                         size_t* bytes);
/* Replaces the conversation. Bytes that are damaged, or were saved with another model, are
 * KEEL_INVALID_ARGUMENT, and those of a later version of Keel may be KEEL_UNSUPPORTED. */
KEEL_API keel_status keel_generator_restore(keel_generator* generator, const void* data,
                                            size_t bytes);

#ifdef __cplusplus
}
#endif

#endif /* KEEL_GENERATE_H_ */
