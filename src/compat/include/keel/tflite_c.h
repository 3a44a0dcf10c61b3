/* TensorFlow Lite's C API, run by Keel. Link with libkeel_tflite_c.
 *
 * Names, numbers and signatures are TensorFlow Lite's, so a program may keep including its
 * c_api.h instead of this header, though not both. tflite_types.h has the structs
 * whose fields can be read.
 *
 * Failures go to the error reporter, or without one to standard error. One thread at a time uses
 * an interpreter and its signature runners, except to cancel. */
#ifndef KEEL_TFLITE_C_H_
#define KEEL_TFLITE_C_H_

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tflite_types.h"

#if defined(__GNUC__)
#pragma GCC visibility push(default)
#endif
#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(readability-identifier-naming, modernize-*, performance-enum-size) */

typedef struct TfLiteModel TfLiteModel;
typedef struct TfLiteInterpreterOptions TfLiteInterpreterOptions;
typedef struct TfLiteInterpreter TfLiteInterpreter;
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;

typedef void (*keel_tflite_reporter)(void* user_data, const char* format, va_list arguments);

/* Keel's version. */
const char* TfLiteVersion(void);
/* The version of the file format that Keel reads. */
int TfLiteSchemaVersion(void);

/* ---- Models ---------------------------------------------------------------------------------- */

/* These return NULL on failure. The bytes are borrowed, and must outlive every interpreter. */
TfLiteModel* TfLiteModelCreate(const void* data, size_t bytes);
TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* data, size_t bytes,
                                                keel_tflite_reporter reporter, void* user_data);
TfLiteModel* TfLiteModelCreateFromFile(const char* path);
TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(const char* path,
                                                        keel_tflite_reporter reporter,
                                                        void* user_data);
void TfLiteModelDelete(TfLiteModel* model);

/* ---- Options --------------------------------------------------------------------------------- */

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate(void);
TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* options);
void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options);
/* The default is one thread, which any number below one also means. */
void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t threads);
void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options,
                                              keel_tflite_reporter reporter, void* user_data);
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options,
                                                        bool enable);

/* Of those with one name, the latest that covers the model's versions serves. */
void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options, const char* name,
                                         const TfLiteRegistration* code, int32_t min_version,
                                         int32_t max_version);
/* Takes the operator's callbacks as they are now. */
void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions* options, TfLiteOperator* op);

/* ---- Delegates ------------------------------------------------------------------------------- */

/* Keel reads `num_threads` alone. */
typedef struct TfLiteXNNPackDelegateOptions {
  int32_t num_threads;
  uint32_t runtime_flags;
  uint32_t flags;
  struct TfLiteXNNPackDelegateWeightsCache* weights_cache;
  bool handle_variable_ops;
  const char* weight_cache_file_path;
  int weight_cache_file_descriptor;
  void* weight_cache_provider;
} TfLiteXNNPackDelegateOptions;

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void);
TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options);
void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate);
/* Keel runs the model itself. XNNPACK's delegate can raise the number of threads, and any other is
 * reported as unused. */
void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options,
                                         TfLiteDelegate* delegate);

/* ---- Interpreters ---------------------------------------------------------------------------- */

/* `options` may be NULL. It and the model may be deleted as soon as this returns. */
TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model,
                                           const TfLiteInterpreterOptions* options);
void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter);

/* Tensors live as long as the interpreter. An index out of range gives NULL. */
int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter);
TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter, int32_t index);
int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter);
const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter,
                                                     int32_t index);
/* Their positions among the subgraph's tensors. */
const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter);
const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter);
int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter, int32_t index);
int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter, int32_t index);
/* By such a position. Inputs, outputs, dense constants and variable tensors have data, and what is
 * written to a variable tensor counts for the next run. */
TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index);
int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter);
TfLiteTensor* TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter* interpreter,
                                                 int32_t index);

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t index,
                                                const int* sizes, int32_t rank);
/* Needed before the first run and after each resize. */
TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter);
TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter);
/* Stops the run in progress, if there is one. Fails unless the options enabled cancellation. */
TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter);
/* Resets all state, resource variables and tables included. */
TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter);

/* ---- Signature runners ----------------------------------------------------------------------- */

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter);
/* In the file's order. */
const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter, int32_t index);
/* NULL for an unknown key. The runner shares the interpreter's state and must not outlive it.
 * A NULL key gives the first signature of the primary subgraph. If the model has no signatures, it
 * gives that subgraph with the names of its tensors. */
TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter,
                                                           const char* key);
void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner);

/* Names are in alphabetical order. An unknown index or name gives NULL. */
size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner);
const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner, int32_t index);
TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner, const char* name);
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner);
const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner, int32_t index);
const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* runner,
                                                         const char* name);

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner, const char* name,
                                                    const int* sizes, int32_t rank);
TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner);
TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner);
TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner);

/* ---- Tensors --------------------------------------------------------------------------------- */

const char* TfLiteTensorName(const TfLiteTensor* tensor);
TfLiteType TfLiteTensorType(const TfLiteTensor* tensor);
int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor);
/* -1 for an axis that the tensor lacks. */
int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis);
size_t TfLiteTensorByteSize(const TfLiteTensor* tensor);
/* Aligned to 64 bytes, or NULL until tensors are allocated. It stays valid until the tensor's shape
 * changes. */
void* TfLiteTensorData(const TfLiteTensor* tensor);
/* Zeros unless the whole tensor has one scale. */
TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor);
/* These fail unless `bytes` is the tensor's size. */
TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* data, size_t bytes);
TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* data, size_t bytes);
/* Gives a string tensor, or any other dynamic one, that many bytes. It leaves the rest alone. */
TfLiteStatus TfLiteTensorRealloc(size_t bytes, TfLiteTensor* tensor);
/* Frees a dynamic tensor's bytes. It leaves the rest alone. */
void TfLiteTensorDataFree(TfLiteTensor* tensor);

TfLiteIntArray* TfLiteIntArrayCreate(int size);
TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* array);
int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b);
void TfLiteIntArrayFree(TfLiteIntArray* array);

/* ---- Custom operators without struct layouts ------------------------------------------------- */

typedef struct TfLiteOpaqueContext TfLiteOpaqueContext;
typedef struct TfLiteOpaqueNode TfLiteOpaqueNode;
typedef struct TfLiteOpaqueTensor TfLiteOpaqueTensor;

typedef TfLiteStatus (*keel_tflite_step)(TfLiteOpaqueContext*, TfLiteOpaqueNode*);
typedef TfLiteStatus (*keel_tflite_step_with_data)(void*, TfLiteOpaqueContext*, TfLiteOpaqueNode*);

/* NULL unless `builtin_code` is 32, which stands for a custom operator. */
TfLiteOperator* TfLiteOperatorCreate(int builtin_code, const char* custom_name, int version,
                                     void* user_data);
void TfLiteOperatorDelete(TfLiteOperator* op);
/* The callbacks of a TfLiteRegistration. */
void TfLiteOperatorSetInit(TfLiteOperator* op,
                           void* (*init)(TfLiteOpaqueContext*, const char*, size_t));
void TfLiteOperatorSetFree(TfLiteOperator* op, void (*release)(TfLiteOpaqueContext*, void*));
void TfLiteOperatorSetPrepare(TfLiteOperator* op, keel_tflite_step prepare);
void TfLiteOperatorSetInvoke(TfLiteOperator* op, keel_tflite_step invoke);
/* The same, with `user_data` as their first argument. */
TfLiteStatus TfLiteOperatorSetInitWithData(TfLiteOperator* op,
                                           void* (*init)(void*, TfLiteOpaqueContext*, const char*,
                                                         size_t));
TfLiteStatus TfLiteOperatorSetFreeWithData(TfLiteOperator* op,
                                           void (*release)(void*, TfLiteOpaqueContext*, void*));
TfLiteStatus TfLiteOperatorSetPrepareWithData(TfLiteOperator* op,
                                              keel_tflite_step_with_data prepare);
TfLiteStatus TfLiteOperatorSetInvokeWithData(TfLiteOperator* op, keel_tflite_step_with_data invoke);

int TfLiteOpaqueNodeNumberOfInputs(const TfLiteOpaqueNode* node);
int TfLiteOpaqueNodeNumberOfOutputs(const TfLiteOpaqueNode* node);
/* NULL for an index out of range, or an optional input that is left out. */
const TfLiteOpaqueTensor* TfLiteOpaqueNodeGetInput(const TfLiteOpaqueContext* context,
                                                   const TfLiteOpaqueNode* node, int index);
TfLiteOpaqueTensor* TfLiteOpaqueNodeGetOutput(TfLiteOpaqueContext* context,
                                              const TfLiteOpaqueNode* node, int index);
void* TfLiteOpaqueNodeGetUserData(const TfLiteOpaqueNode* node);
TfLiteStatus TfLiteOpaqueNodeGetCustomInitialData(const TfLiteOpaqueNode* node, const void** data,
                                                  int* bytes);

/* Takes ownership of `shape`. */
TfLiteStatus TfLiteOpaqueContextResizeTensor(TfLiteOpaqueContext* context,
                                             TfLiteOpaqueTensor* tensor, TfLiteIntArray* shape);
void TfLiteOpaqueContextReportError(TfLiteOpaqueContext* context, const char* format, ...);

TfLiteType TfLiteOpaqueTensorType(const TfLiteOpaqueTensor* tensor);
int32_t TfLiteOpaqueTensorNumDims(const TfLiteOpaqueTensor* tensor);
int32_t TfLiteOpaqueTensorDim(const TfLiteOpaqueTensor* tensor, int32_t axis);
size_t TfLiteOpaqueTensorByteSize(const TfLiteOpaqueTensor* tensor);
void* TfLiteOpaqueTensorData(const TfLiteOpaqueTensor* tensor);
TfLiteStatus TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueTensor* tensor, const void* data,
                                              size_t bytes);
TfLiteStatus TfLiteOpaqueTensorCopyToBuffer(const TfLiteOpaqueTensor* tensor, void* data,
                                            size_t bytes);

/* NOLINTEND(readability-identifier-naming, modernize-*, performance-enum-size) */
#ifdef __cplusplus
}
#endif
#if defined(__GNUC__)
#pragma GCC visibility pop
#endif

#endif /* KEEL_TFLITE_C_H_ */
