/* Files that hold several models, or a model with its tokenizer: LiteRT-LM's .litertlm and
 * MediaPipe's .task. Every function that opens a model takes one, and keel_model_options.section
 * chooses among its models. The conventions of keel.h apply. */
#ifndef KEEL_CONTAINER_H_
#define KEEL_CONTAINER_H_

#include "keel/keel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum keel_section_kind {
  KEEL_SECTION_OTHER = 0,
  KEEL_SECTION_MODEL = 1,
  KEEL_SECTION_WEIGHTS = 2,        /* Of the model that it is named after. */
  KEEL_SECTION_SENTENCEPIECE = 3,  /* A SentencePiece tokenizer. */
  KEEL_SECTION_TOKENIZER_JSON = 4, /* The size of a tokenizer.json in 8 bytes, then it in zlib. */
  KEEL_SECTION_LANGUAGE_INFO = 5,  /* What keel_model_language reads. */
  KEEL_SECTION_COMPRESSED = 6      /* A compressed member of a .task, which Keel does not read. */
} keel_section_kind;

/* "model", "weights" and so on; NULL for a number that is no kind. */
KEEL_API const char* keel_section_kind_name(keel_section_kind kind);

typedef struct keel_container_info {
  size_t struct_size;
  const char* format;   /* "litertlm" or "task"; NULL for a plain .tflite, which has no sections. */
  keel_string content;  /* The whole file. */
  size_t section_count; /* They are in the order of the file. */
  size_t model_section; /* The one that this model was read from. */
} keel_container_info;

typedef struct keel_section_info {
  size_t struct_size;
  const char* name;
  keel_section_kind kind;
  keel_string content;
} keel_section_info;

/* All that these return lives as long as the model. */
KEEL_API keel_status keel_model_container(const keel_model* model, keel_container_info* info);
KEEL_API keel_status keel_model_section(const keel_model* model, size_t index,
                                        keel_section_info* info);

/* Opens a model from the same mapping or buffer as `model`, with other options: another of the
 * file's models, or without a `section` the same one. */
KEEL_API keel_status keel_model_reopen(const keel_model* model, const keel_model_options* options,
                                       keel_model** result);

/* A file gives a special token as text or as ids. What it leaves out is empty. */
typedef struct keel_special_token {
  keel_string text;
  size_t id_count;
  const int32_t* ids;
} keel_special_token;

/* The text around one turn of a conversation. */
typedef struct keel_turn_format {
  keel_string prefix;
  keel_string suffix;
} keel_turn_format;

/* What a container says of its language model. */
typedef struct keel_language_info {
  size_t struct_size;
  keel_special_token start; /* It begins every conversation. */
  size_t stop_count;
  const keel_special_token* stops;
  keel_string chat_template; /* In Jinja. Older files have the three formats instead. */
  keel_turn_format system_turn;
  keel_turn_format user_turn;
  keel_turn_format model_turn;
} keel_language_info;

/* All is empty for a file that says nothing. It lives as long as the model. */
KEEL_API keel_status keel_model_language(const keel_model* model, keel_language_info* info);

#ifdef __cplusplus
}
#endif

#endif /* KEEL_CONTAINER_H_ */
