/* Keel's C ABI: run a .tflite model on the CPU.
 *
 * Errors: A function that can fail returns a keel_status, and keel_last_error() then gives the
 * message. A failed call changes nothing that the caller can see, other than counts of memory. The
 * exceptions are work that fails after it has started: a run, a generation or tuning.
 *
 * Lifetimes: Handles may be released in any order, since a runner keeps its model, workspace and
 * thread pool alive. Releasing NULL does nothing.
 *
 * Growth: A struct that begins with `struct_size` may gain fields. Start each one with KEEL_INIT.
 * Zero always means the default, and a NULL options pointer all defaults. An enum that Keel returns
 * may gain values.
 *
 * Threads: Models, workspaces and thread pools are thread-safe. One thread at a time uses a runner,
 * except for keel_runner_cancel. The process may exit while threads are inside Keel.
 *
 * Callbacks: Any but the trace callback may call Keel, and may release any handle, even the runner
 * that called it. A call that would wait for its own caller, or would change or run the runner that
 * is calling back, fails with KEEL_INVALID_ARGUMENT.
 *
 * Text: Paths, names and messages are UTF-8 on every system.
 *
 * Fork: A child process may use and release what it inherits. The exceptions are guards, and the
 * runner and the state that another thread was using: those can only be released, and other calls
 * fail with KEEL_INVALID_ARGUMENT. */
#ifndef KEEL_KEEL_H_
#define KEEL_KEEL_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define KEEL_API __attribute__((visibility("default")))
#else
#define KEEL_API
#endif

/* keel_runner_options options = KEEL_INIT(keel_runner_options); */
#define KEEL_INIT(type) {.struct_size = sizeof(type)}

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status ---------------------------------------------------------------------------------- */

typedef enum keel_status {
  KEEL_OK = 0,
  KEEL_INVALID_ARGUMENT = 1,  /* The call is wrong, or an input does not fit the model. */
  KEEL_IO_ERROR = 2,          /* A file cannot be opened or read. */
  KEEL_INVALID_MODEL = 3,     /* The model is damaged, or is no .tflite. */
  KEEL_UNSUPPORTED = 4,       /* The model needs what Keel lacks, or is past a stated limit. */
  KEEL_RUN_FAILED = 5,        /* This run's data is at fault: a bad index, a zero divisor. */
  KEEL_CANCELLED = 6,         /* The runner stays usable, as it does after any failed run. */
  KEEL_DEADLINE_EXCEEDED = 7, /* The run outlasted its timeout. */
  KEEL_OUT_OF_MEMORY = 8,     /* An allocation failed, or would pass the memory limit. */
  KEEL_INTERNAL_ERROR = 9     /* A bug in Keel. */
} keel_status;

/* The message of this thread's latest failure, valid until its next one. It may quote names from
 * the model, with control characters escaped. */
KEEL_API const char* keel_last_error(void);

/* "major.minor.patch" */
KEEL_API const char* keel_version(void);

/* Keeps the whole process to an instruction set and those below it: "sse2", "sse4", "avx", "avx2"
 * or "avx512" on x86-64, and "neon", "dotprod", "i8mm" or "sme" on Arm. A later call cannot raise
 * the limit. It fails once a model has been opened or the code cache described. */
KEEL_API keel_status keel_limit_instruction_set(const char* name);

/* ---- Tensors --------------------------------------------------------------------------------- */

/* The numbers are those of the file format. Types under 8 bits are packed, low bits first. */
typedef enum keel_type {
  KEEL_FLOAT32 = 0,
  KEEL_FLOAT16 = 1,
  KEEL_INT32 = 2,
  KEEL_UINT8 = 3,
  KEEL_INT64 = 4,
  KEEL_STRING = 5, /* Each element is a keel_string. */
  KEEL_BOOL = 6,
  KEEL_INT16 = 7,
  KEEL_COMPLEX64 = 8,
  KEEL_INT8 = 9,
  KEEL_FLOAT64 = 10,
  KEEL_COMPLEX128 = 11,
  KEEL_UINT64 = 12,
  KEEL_RESOURCE = 13,
  KEEL_VARIANT = 14,
  KEEL_UINT32 = 15,
  KEEL_UINT16 = 16,
  KEEL_INT4 = 17,
  KEEL_BFLOAT16 = 18,
  KEEL_INT2 = 19,
  KEEL_UINT4 = 20,
  KEEL_FLOAT8_E4M3FN = 21,
  KEEL_FLOAT8_E5M2 = 22
} keel_type;

/* "float32", "int8" and so on; NULL for a number that is no type. */
KEEL_API const char* keel_type_name(keel_type type);
KEEL_API size_t keel_type_bits(keel_type type);

/* Bytes that need not end in a zero. */
typedef struct keel_string {
  const char* data;
  size_t size;
} keel_string;

/* A dense, row-major array that someone else owns. */
typedef struct keel_tensor {
  keel_type type;
  size_t rank;
  const int64_t* shape;
  const void* data;
  size_t bytes;
} keel_tensor;

/* A tensor or an operator, by its position in the file. */
typedef struct keel_id {
  int32_t subgraph;
  int32_t index;
} keel_id;

/* What the file declares about a tensor. Pointers live as long as the model. */
typedef struct keel_tensor_info {
  size_t struct_size;
  keel_id id;
  const char* name;
  keel_type type;
  size_t rank;
  const int64_t* shape;
  const int32_t* shape_signature; /* `rank` sizes with -1 where one is meant to vary, or NULL. */
  /* real = scale * (stored - zero_point). One pair, one for each slice along `quantized_axis`, or
   * with `block_size` one for each run of that many elements; none for any other form. */
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int32_t quantized_axis;
  int64_t block_size;
  bool is_constant;
  bool is_variable;
} keel_tensor_info;

/* ---- Custom operators ------------------------------------------------------------------------ */

/* One execution of a custom operator. It is valid during the callback alone. */
typedef struct keel_custom_call keel_custom_call;

typedef struct keel_custom_operator {
  const char* name; /* As the file spells it. It takes precedence over Keel's own of that name. */
  /* Reads the inputs, allocates every output and fills it. Runners may call it concurrently. */
  keel_status (*run)(void* user_data, keel_custom_call* call);
  void* user_data; /* Must outlive the model and its runners. */
} keel_custom_operator;

/* The operator's options as the file stores them, usually a FlexBuffer. */
KEEL_API keel_string keel_custom_call_options(const keel_custom_call* call);
KEEL_API size_t keel_custom_call_input_count(const keel_custom_call* call);
KEEL_API size_t keel_custom_call_output_count(const keel_custom_call* call);
/* Fails for an optional input that the file leaves out. */
KEEL_API keel_status keel_custom_call_input(const keel_custom_call* call, size_t index,
                                            keel_tensor* input);
/* Which of the file's tensors an input or output is, for keel_model_tensor. */
KEEL_API keel_id keel_custom_call_input_id(const keel_custom_call* call, size_t index);
KEEL_API keel_id keel_custom_call_output_id(const keel_custom_call* call, size_t index);
/* `type` must be the one that the file declares. Keel copies the text of string outputs when the
 * callback returns. */
KEEL_API keel_status keel_custom_call_allocate_output(keel_custom_call* call, size_t index,
                                                      keel_type type, const int64_t* shape,
                                                      size_t rank, void** data);
/* Records why the operator failed, and returns KEEL_RUN_FAILED for the callback to return. */
KEEL_API keel_status keel_custom_call_fail(keel_custom_call* call, const char* message);

/* ---- Models ---------------------------------------------------------------------------------- */

/* A verified model, and the packed weights that all its runners share. */
typedef struct keel_model keel_model;

typedef struct keel_model_options {
  size_t struct_size;
  const keel_custom_operator* custom_operators;
  size_t custom_operator_count;
  /* A signature runs if all that it can reach is available. With this, a model of which none can
   * run still opens, for inspection; creating a runner then reports the operators. */
  bool allow_unavailable_operators;
  /* A folder for packed weights and tuning records; NULL for none. It is made if it is missing.
   * No trouble with it fails a load or a run: the weights are then packed in memory. */
  const char* cache_dir;
  /* The most that Keel's files in that folder may hold; 0 for 2 GiB. */
  uint64_t cache_budget_bytes;
  /* Which model of a .litertlm or .task to open (container.h). NULL for its language model, or its
   * only one. */
  const char* section;
} keel_model_options;

/* Maps the file, which must not be changed in place while the model lives. So it does the files of
 * weights that the model names, which must lie in its folder. */
KEEL_API keel_status keel_model_open(const char* path, const keel_model_options* options,
                                     keel_model** model);
/* Maps `length` bytes from `offset` (0 for the rest of the file), such as an asset inside an APK.
 * The descriptor may be closed afterwards. */
KEEL_API keel_status keel_model_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                                const keel_model_options* options,
                                                keel_model** model);
/* Borrows the bytes, which must stay unchanged until the model and its runners are released. */
KEEL_API keel_status keel_model_open_buffer(const void* data, size_t bytes,
                                            const keel_model_options* options, keel_model** model);
KEEL_API void keel_model_release(keel_model* model);

typedef struct keel_model_info {
  size_t struct_size;
  keel_string content; /* The whole .tflite, without a container around it. */
  const char* description;
  size_t subgraph_count;
  size_t signature_count;
  size_t metadata_count;
} keel_model_info;

typedef struct keel_subgraph_info {
  size_t struct_size;
  const char* name;
  size_t tensor_count;
  size_t operator_count;
  size_t input_count;
  const int32_t* inputs; /* Tensor indices. */
  size_t output_count;
  const int32_t* outputs;
} keel_subgraph_info;

typedef struct keel_operator_info {
  size_t struct_size;
  const char* type; /* "CONV_2D", or a custom operator's own name. */
  int32_t version;
  bool is_custom;
  bool is_available;
  size_t input_count;
  const int32_t* inputs; /* Tensor indices; -1 for an optional input that is left out. */
  size_t output_count;
  const int32_t* outputs;
} keel_operator_info;

/* An input or output of a signature. */
typedef struct keel_port {
  const char* name;
  int32_t tensor;
} keel_port;

typedef struct keel_signature_info {
  size_t struct_size;
  const char* key;
  int32_t subgraph;
  size_t input_count;
  const keel_port* inputs;
  size_t output_count;
  const keel_port* outputs;
} keel_signature_info;

/* All that these return lives as long as the model. */
KEEL_API keel_status keel_model_describe(const keel_model* model, keel_model_info* info);
KEEL_API keel_status keel_model_subgraph(const keel_model* model, size_t index,
                                         keel_subgraph_info* info);
KEEL_API keel_status keel_model_signature(const keel_model* model, size_t index,
                                          keel_signature_info* info);
KEEL_API keel_status keel_model_tensor(const keel_model* model, keel_id id, keel_tensor_info* info);
KEEL_API keel_status keel_model_operator(const keel_model* model, keel_id id,
                                         keel_operator_info* info);
KEEL_API keel_status keel_model_metadata(const keel_model* model, size_t index, const char** name,
                                         keel_string* content);
/* Looks in `subgraph` first, then in the others. Fails if the name is missing or ambiguous. */
KEEL_API keel_status keel_model_find_tensor(const keel_model* model, const char* name,
                                            int32_t subgraph, keel_id* id);

/* ---- The weight cache ------------------------------------------------------------------------ */

/* Valid during the callback alone. Later versions may append fields. */
typedef struct keel_cache_file {
  const char* name;
  uint64_t bytes;
  uint64_t entry_count;
  int64_t last_used; /* In seconds since 1970. */
  uint32_t version;  /* Of its format; 0 if even that cannot be read. */
  bool is_damaged;
} keel_cache_file;

/* Visits each file of packed weights in a cache folder, the most recently used first. With `verify`
 * every byte is checked, and a damaged file is rebuilt when it is next needed. */
KEEL_API keel_status keel_weight_cache_list(const char* directory, bool verify,
                                            void (*visit)(void* user_data,
                                                          const keel_cache_file* file),
                                            void* user_data);
/* Removes the files of packed weights from a cache folder. Models that are open go on working. */
KEEL_API keel_status keel_weight_cache_clear(const char* directory);

/* ---- Workspaces ------------------------------------------------------------------------------ */

/* The memory for intermediate tensors. Runners of any models may share one: it then holds the
 * largest of their needs, and their runs take turns. It is free during a custom operator. */
typedef struct keel_workspace keel_workspace;

KEEL_API keel_status keel_workspace_create(keel_workspace** workspace);
KEEL_API void keel_workspace_release(keel_workspace* workspace);
KEEL_API size_t keel_workspace_bytes(const keel_workspace* workspace);
/* Frees the memory now, or else when the run that uses it is done with it. The next run takes what
 * it needs again. */
KEEL_API void keel_workspace_trim(keel_workspace* workspace);

/* ---- Thread pools ---------------------------------------------------------------------------- */

/* Worker threads. Runners of any models may share one pool, and may run at the same time. */
typedef struct keel_thread_pool keel_thread_pool;

/* `threads` counts the calling thread too; 0 for the default of keel_runner_options. */
KEEL_API keel_status keel_thread_pool_create(int32_t threads, keel_thread_pool** pool);
KEEL_API void keel_thread_pool_release(keel_thread_pool* pool);
KEEL_API int32_t keel_thread_pool_threads(const keel_thread_pool* pool);

/* ---- Runners --------------------------------------------------------------------------------- */

/* Runs one signature of a model. It holds inputs, outputs, state and plans. */
typedef struct keel_runner keel_runner;

typedef enum keel_kernels {
  KEEL_KERNELS_AUTO = 0,      /* XNNPACK, but Keel's kernels where they have measured faster. */
  KEEL_KERNELS_XNNPACK = 1,   /* Keel's kernels only where XNNPACK cannot serve. */
  KEEL_KERNELS_REFERENCE = 2, /* Plain kernels and no passes: slow, and a second opinion. */
  KEEL_KERNELS_KEEL = 3       /* Keel's kernels and fusions, also on a CPU never measured. */
} keel_kernels;

/* Whether the float32 products of a model may trade accuracy for speed. */
typedef enum keel_precision {
  KEEL_PRECISION_FULL = 0,         /* As the model declares, in its tensors and its metadata. */
  KEEL_PRECISION_BFLOAT16 = 1,     /* Where the CPU has instructions for it; otherwise full. */
  KEEL_PRECISION_DYNAMIC_INT8 = 2, /* 8-bit weights, and inputs quantized on each run. */
  KEEL_PRECISION_FLOAT16 = 3,      /* Where the CPU has arithmetic for it; otherwise full. */
  KEEL_PRECISION_TUNED = 4         /* What keel_runner_tune_precision stored; otherwise full. */
} keel_precision;

/* Parameters for the kernels of one shape. docs/internals/kernels.md lists them. */
typedef struct keel_override {
  const char* shape_key;  /* That of a step, or "*" for every step. */
  const char* parameters; /* Such as "backend=keel,tile=3". */
} keel_override;

typedef struct keel_runner_options {
  size_t struct_size;
  const char* signature; /* NULL for subgraph 0. */
  int32_t threads;       /* 0 for as many big cores as the process may use, up to four. */
  keel_kernels kernels;
  keel_workspace* workspace; /* NULL for a private one. */
  /* A runner of the same model, usually of another signature, whose variables and hash tables this
   * one shares. Their runs take turns. */
  keel_runner* share_state_with;
  /* Tensors to append to the outputs. One inside a loop has its last value. */
  const keel_id* extra_outputs;
  size_t extra_output_count;
  /* Comma-separated names from keel_optimization_name. */
  const char* disabled_optimizations;
  /* The most bytes that a plan may need for intermediate tensors and outputs, and the most that the
   * model's variables may take; 0 for no limit. */
  size_t memory_limit;
  keel_precision precision;
  /* They take precedence over tuning records, and a later one over an earlier one. */
  const keel_override* overrides;
  size_t override_count;
  /* NULL for a private one. With a pool, `threads` must be 0 or the pool's own count. */
  keel_thread_pool* thread_pool;
  /* The name of the mask input, or its index in decimal; NULL for none. It says that results at the
   * positions that it hides from attention are not needed. Where keel_runner_padding then gives
   * KEEL_PADDING_SKIPPED, those results are zeros. */
  const char* skip_padding;
} keel_runner_options;

/* The name of each optimization that can be switched off, and NULL past the last. */
KEEL_API const char* keel_optimization_name(size_t index);

KEEL_API keel_status keel_runner_create(keel_model* model, const keel_runner_options* options,
                                        keel_runner** runner);
KEEL_API void keel_runner_release(keel_runner* runner);
KEEL_API int32_t keel_runner_threads(const keel_runner* runner);
/* The precision in effect. It is full where the CPU cannot gain from the one that was asked for. */
KEEL_API keel_precision keel_runner_precision(const keel_runner* runner);

/* Inputs and outputs are in the order of the subgraph. `name` is the signature's name for the
 * tensor if it has one; the find functions accept that and the tensor's own name. */
KEEL_API size_t keel_runner_input_count(const keel_runner* runner);
KEEL_API size_t keel_runner_output_count(const keel_runner* runner);
KEEL_API keel_status keel_runner_input_info(const keel_runner* runner, size_t index,
                                            keel_tensor_info* info);
KEEL_API keel_status keel_runner_output_info(const keel_runner* runner, size_t index,
                                             keel_tensor_info* info);
KEEL_API keel_status keel_runner_find_input(const keel_runner* runner, const char* name,
                                            size_t* index);
KEEL_API keel_status keel_runner_find_output(const keel_runner* runner, const char* name,
                                             size_t* index);

/* Gives an input a new shape. If that differs from the current one, the input must be set again. */
KEEL_API keel_status keel_runner_resize_input(keel_runner* runner, size_t index,
                                              const int64_t* shape, size_t rank);
/* Copies an input, which takes on the tensor's shape. It stays set for later runs. */
KEEL_API keel_status keel_runner_set_input(keel_runner* runner, size_t index,
                                           const keel_tensor* tensor);
/* The runner's own memory for an input, to fill in place. The input counts as set from now on.
 * Valid until the input is resized, bound or set to another shape. Not for strings. */
KEEL_API keel_status keel_runner_input_buffer(keel_runner* runner, size_t index, void** data,
                                              size_t* bytes);
/* An input as it stands: its current shape, and NULL data if it is not set. */
KEEL_API keel_status keel_runner_input(const keel_runner* runner, size_t index,
                                       keel_tensor* tensor);
/* An output of the latest run, valid until the runner is next changed or run. After
 * keel_runner_prepare it has NULL data and the shape that it will have, or where that depends on
 * data, the shape that the file declares. */
KEEL_API keel_status keel_runner_output(const keel_runner* runner, size_t index,
                                        keel_tensor* tensor);

/* Kernels read a little past the end of a tensor. A bound buffer with this much room to spare is
 * used in place; any other is copied on each run. */
#define KEEL_BUFFER_PADDING 64

/* A caller's buffer for an input or output. NULL data ends a binding. */
typedef struct keel_binding {
  bool is_output;
  size_t index;
  void* data; /* Aligned for the element type. Keel writes to it only as an output. */
  size_t capacity;
} keel_binding;

/* Binds buffers for all later runs, each input at its current shape. Either all bindings take
 * effect or none does. Not for strings. An output may overlap no other buffer, but it may have the
 * very same as an input, which each run then replaces: a KV cache is updated in place that way. */
KEEL_API keel_status keel_runner_bind(keel_runner* runner, const keel_binding* bindings,
                                      size_t count);

/* Plans for the current input shapes, packs weights and takes memory, as far as that is possible
 * without data. Optional: the first run does it otherwise. */
KEEL_API keel_status keel_runner_prepare(keel_runner* runner);

typedef struct keel_run_options {
  size_t struct_size;
  bool profile;           /* Time each step, for keel_runner_profile. */
  double timeout_seconds; /* 0 for none. */
  /* Asked on the calling thread between steps and inside loops; true cancels the run. */
  bool (*should_cancel)(void* user_data);
  void* user_data;
} keel_run_options;

/* Runs the model. With shapes that it has seen lately, this allocates nothing, unless an operator's
 * output shape depends on data.
 *
 * A run that is refused, for its options, an input that is not set or a call from a callback,
 * changes nothing. One that fails later leaves the inputs and bindings as they were, and the runner
 * without outputs and profile. It may have written a part of the model's state and of the buffers
 * that are bound to outputs. */
KEEL_API keel_status keel_runner_run(keel_runner* runner, const keel_run_options* options);
/* Stops the run in progress, if there is one. Safe in any thread and in a signal handler. */
KEEL_API void keel_runner_cancel(keel_runner* runner);
/* Returns all state to that of a new runner: variables, recurrent state, tables, random streams. */
KEEL_API keel_status keel_runner_reset(keel_runner* runner);

typedef struct keel_memory_usage {
  size_t struct_size;
  size_t weight_bytes;         /* Packed and folded weights, shared by the model's runners. */
  size_t workspace_bytes;      /* Shared by the workspace's runners. */
  size_t code_bytes;           /* Generated code, shared by the process. */
  size_t plan_bytes;           /* This runner's plans. */
  size_t tensor_bytes;         /* This runner's inputs, outputs and state. */
  size_t mapped_weight_bytes;  /* The part of `weight_bytes` mapped from the cache folder. */
  size_t copied_binding_bytes; /* Of bound buffers that each run copies, for want of padding. */
} keel_memory_usage;

KEEL_API keel_status keel_runner_memory(const keel_runner* runner, keel_memory_usage* usage);

/* ---- Padding --------------------------------------------------------------------------------- */

typedef enum keel_padding_state {
  KEEL_PADDING_NONE = 0,         /* There is no masked attention, or skipping is switched off. */
  KEEL_PADDING_SKIPPED = 1,      /* Each run computes only the positions that its results need. */
  KEEL_PADDING_NEEDS_OPTION = 2, /* It would with `skip_padding`: outputs have padded rows. */
  KEEL_PADDING_BLOCKED = 3       /* Padded positions may reach the results at real ones. */
} keel_padding_state;

typedef struct keel_padding_info {
  size_t struct_size;
  keel_padding_state state;
  const char* reason; /* A clause that explains the state. Valid until this is next asked. */
  keel_id obstacle;   /* The operator that stands in the way, or {-1, -1}. */
  int32_t mask_input; /* The input that the attention's mask is made from, or -1. */
  int64_t positions;  /* The length of a sequence, with its padding; 0 for KEEL_PADDING_NONE. */
  /* How many of those the latest run with these input shapes computed; 0 before any. */
  int64_t computed_positions;
} keel_padding_info;

/* Whether the runner skips the padding of sequences, at the current input shapes. It plans if it
 * must, but needs no data, and leaves the outputs and the profile as they are. */
KEEL_API keel_status keel_runner_padding(keel_runner* runner, keel_padding_info* info);

/* ---- Tuning ---------------------------------------------------------------------------------- */

/* Valid during the callback alone. Later versions may append fields. */
typedef struct keel_tuning_trial {
  const char* shape_key;
  const char* parameters;
  double speedup;   /* Over the shape's best parameters until then; 0 if there is no measurement. */
  bool is_best;     /* They replace those. */
  bool is_recalled; /* From an earlier call. Unmeasured ones killed it, or lacked memory. */
} keel_tuning_trial;

typedef struct keel_tuning_options {
  size_t struct_size;
  double seconds_per_candidate; /* 0 for half a second. Slow models take a few runs regardless. */
  double timeout_seconds;       /* For each run; 0 for none. */
  bool restart;                 /* Measure again what earlier calls recorded for these shapes. */
  void (*report)(void* user_data, const keel_tuning_trial* trial);
  bool (*should_cancel)(void* user_data); /* keel_runner_cancel does not reach the trials. */
  void* user_data;
  /* Optional. Receives how many times as fast the model is with the records that are kept as
   * without any, by the final race. It is 1 if the model has none. */
  double* model_speedup;
} keel_tuning_options;

/* Measures other kernels and parameters for each shape of the model, on copies of the runner's
 * inputs. The winners are recorded in the model's cache folder if the whole model is faster with
 * them in a final race, and are reported after it. Runners that are created later with that folder
 * and as many threads use them. This runner is left as it is. A failed call keeps its finished
 * trials, and does not undo `restart`. */
KEEL_API keel_status keel_runner_tune(const keel_runner* runner,
                                      const keel_tuning_options* options);

/* Valid during the callback alone. Later versions may append fields. */
typedef struct keel_layer_precision {
  keel_id id; /* The layer's operator. */
  keel_precision precision;
  uint64_t flops;
} keel_layer_precision;

typedef struct keel_precision_tuning_options {
  size_t struct_size;
  /* The most that any output may differ from full precision on any sample: the norm of the
   * difference over the norm of the output. It must be positive. */
  double max_error;
  /* `sample_count` sets of inputs, one after another, each with a tensor for every input of the
   * runner. At least two, and like those that the model will meet. */
  const keel_tensor* samples;
  size_t sample_count;
  double timeout_seconds; /* For each run; 0 for none. */
  /* Optional. It is shown each layer's final precision, in the file's order. */
  void (*report)(void* user_data, const keel_layer_precision* layer);
  bool (*should_cancel)(void* user_data); /* keel_runner_cancel does not reach the trials. */
  void* user_data;
} keel_precision_tuning_options;

typedef struct keel_precision_tuning_result {
  size_t struct_size;
  size_t layer_count;
  size_t reduced_layer_count; /* 0 if nothing within the budget is faster than full precision. */
  size_t check_sample_count;  /* The samples that were held back from the choice. */
  double error;               /* The largest on the samples that it was chosen by. */
  double check_error;         /* The largest on those that were held back. */
  double speedup;             /* Over full precision. */
} keel_precision_tuning_result;

/* Chooses for each float32 layer the fastest precision that keeps the model within `max_error`,
 * checks the choice on samples that had no part in it, and stores it in the model's cache folder.
 * Runners of this signature that are created later with that folder and KEEL_PRECISION_TUNED use
 * it. This runner is left as it is. */
KEEL_API keel_status keel_runner_tune_precision(const keel_runner* runner,
                                                const keel_precision_tuning_options* options,
                                                keel_precision_tuning_result* result);

/* ---- The code cache -------------------------------------------------------------------------- */

/* The kernels that Keel generates for fused elementwise operators. All runners of the process share
 * them. Both functions are thread-safe. */
typedef struct keel_code_cache_info {
  size_t struct_size;
  /* "avx2", "avx512" or "neon"; NULL where no code can be generated, and an interpreter serves. */
  const char* instruction_set;
  size_t limit_bytes;
  size_t bytes; /* Of executable memory, in whole pages. */
  size_t kernel_count;
  uint64_t hits;
  uint64_t misses;
  uint64_t evictions;
  uint64_t generation_nanoseconds;
} keel_code_cache_info;

KEEL_API keel_status keel_code_cache_describe(keel_code_cache_info* info);
/* Drops unused kernels, oldest first, until the cache fits. Those that a plan uses stay. A new
 * kernel that finds no room is interpreted, so with a limit of 0 no code is generated at all. */
KEEL_API void keel_code_cache_set_limit(size_t bytes);

/* ---- Profiles -------------------------------------------------------------------------------- */

/* A snapshot of steps, and of what became of each operator. It outlives its runner. To gather many
 * runs and save them for `keel report`, see recording.h. */
typedef struct keel_profile keel_profile;

typedef enum keel_fate {
  KEEL_FATE_RUN = 0,    /* It has a step to itself. */
  KEEL_FATE_FUSED = 1,  /* It shares a step with other operators. */
  KEEL_FATE_FOLDED = 2, /* It was computed while planning. */
  KEEL_FATE_REMOVED = 3 /* It needs no work: unused, a duplicate, or a view of its input. */
} keel_fate;

typedef struct keel_operator_fate {
  keel_id id;
  keel_fate fate;
} keel_operator_fate;

/* A stretch of the workspace, and the steps of its plan during which it is in use. */
typedef struct keel_allocation {
  keel_id tensor; /* {-1, -1} for a kernel's scratch memory or a tensor that a pass made. */
  size_t offset;
  size_t bytes;
  size_t first_step;
  size_t last_step;
} keel_allocation;

typedef struct keel_profile_info {
  size_t struct_size;
  uint64_t nanoseconds; /* The whole run, less any planning. */
  size_t step_count;
  /* Every operator of the subgraphs that ran, in the file's order. */
  size_t operator_count;
  const keel_operator_fate* operators;
  size_t allocation_count;
  const keel_allocation* allocations;
  /* False for a plan that stops at a shape or a branch that depends on data. */
  bool is_complete;
} keel_profile_info;

typedef struct keel_step_info {
  size_t struct_size;
  const char* kernel;
  const char* backend;        /* "xnnpack", "simd", "jit", "reference", "custom" or "control" */
  const char* reason;         /* Why the step went to that backend. */
  int32_t partition;          /* Which XNNPACK subgraph holds it, or -1. */
  uint64_t executions;        /* More than one inside a loop. */
  uint64_t start_nanoseconds; /* Of the first execution, from the start of the run. */
  uint64_t nanoseconds;       /* Of all executions, without the steps of called subgraphs. */
  uint64_t flops;             /* Of one execution; a multiply-add counts as two. */
  uint64_t bytes;             /* Read and written by one execution, weights included. */
  size_t operator_count;
  const keel_id* operators;
  size_t input_count;
  const keel_tensor* inputs; /* Types and shapes; the data is NULL. */
  size_t output_count;
  const keel_tensor* outputs;
  const char* shape_key;  /* What tuning records and overrides know the step by. */
  const char* parameters; /* Those that they gave it; empty for the defaults. */
} keel_step_info;

/* The latest run, which must have had `profile` set. Steps are in order of first execution. */
KEEL_API keel_status keel_runner_profile(const keel_runner* runner, keel_profile** profile);
/* Prepares the runner, and describes the steps that a run would take. Times are zero. */
KEEL_API keel_status keel_runner_plan(keel_runner* runner, keel_profile** profile);
KEEL_API void keel_profile_release(keel_profile* profile);
/* All that these return lives as long as the profile. */
KEEL_API keel_status keel_profile_describe(const keel_profile* profile, keel_profile_info* info);
KEEL_API keel_status keel_profile_step(const keel_profile* profile, size_t index,
                                       keel_step_info* info);

/* ---- Tracing --------------------------------------------------------------------------------- */

typedef enum keel_trace_kind {
  KEEL_TRACE_BEGIN = 0, /* Zones nest properly on each thread. */
  KEEL_TRACE_END = 1,
  KEEL_TRACE_INSTANT = 2
} keel_trace_kind;

/* An operator of the file, which goes by the name of its first output. */
typedef struct keel_trace_operator {
  keel_id id;
  const char* type;
  const char* name;
} keel_trace_operator;

/* Valid during the callback alone. Later versions may append fields. */
typedef struct keel_trace_event {
  keel_trace_kind kind;
  const char* category; /* "load", "plan", "pass", "weights", "code", "memory", "run" or "step" */
  const char* name;
  uint64_t nanoseconds; /* On the monotonic clock. */
  uint64_t bytes;       /* For an allocation, a growth or a cache hit; otherwise 0. */
  /* What a step computes, where its zone begins; otherwise the counts are 0. Tensors have types and
   * shapes, and NULL data. An XNNPACK partition gives the inputs of its first step and the outputs
   * of its last. A step whose shapes depend on data gives no outputs. */
  size_t operator_count;
  const keel_trace_operator* operators;
  size_t input_count;
  const keel_tensor* inputs;
  size_t output_count;
  const keel_tensor* outputs;
} keel_trace_event;

/* Sends the whole process's events to `callback`, on the thread where each happens; NULL stops
 * that. Call it while no other Keel function is running. The callback must not fork, and the Keel
 * functions that return a status fail in it. */
KEEL_API void keel_set_trace_callback(void (*callback)(void* user_data,
                                                       const keel_trace_event* event),
                                      void* user_data);

#ifdef __cplusplus
}
#endif

#endif /* KEEL_KEEL_H_ */
