/* Custom operators as programs write them for TensorFlow Lite, and a reader of a tensor's fields.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "keel/tflite_c.h"

int live_nodes, preparations;

typedef struct {
  int factor;
  int scratch;
} Scale;

static TfLiteTensor* input_of(TfLiteContext* context, TfLiteNode* node) {
  return &context->tensors[node->inputs->data[0]];
}

static TfLiteTensor* output_of(TfLiteContext* context, TfLiteNode* node) {
  return &context->tensors[node->outputs->data[0]];
}

/* Scale multiplies by the first byte of its options, by way of a temporary tensor. */
static void* init_scale(TfLiteContext* context, const char* options, size_t bytes) {
  Scale* scale = malloc(sizeof(Scale));
  scale->factor = bytes != 0 ? options[0] : 0;
  context->AddTensors(context, 1, &scale->scratch);
  ++live_nodes;
  return scale;
}

static void free_scale(TfLiteContext* context, void* scale) {
  free(scale);
  --live_nodes;
}

static TfLiteStatus prepare_scale(TfLiteContext* context, TfLiteNode* node) {
  const Scale* scale = node->user_data;
  const TfLiteIntArray* dims = input_of(context, node)->dims;
  ++preparations;
  if (dims->size != 2) {
    context->ReportError(context, "Scale takes a matrix, not %d axes", dims->size);
    return kTfLiteError;
  }
  TfLiteIntArrayFree(node->temporaries);
  node->temporaries = TfLiteIntArrayCreate(1);
  node->temporaries->data[0] = scale->scratch;
  TfLiteTensor* scratch = &context->tensors[scale->scratch];
  scratch->type = kTfLiteFloat32;
  scratch->allocation_type = kTfLiteArenaRw;
  context->ResizeTensor(context, scratch, TfLiteIntArrayCopy(dims));
  return context->ResizeTensor(context, output_of(context, node), TfLiteIntArrayCopy(dims));
}

static TfLiteStatus invoke_scale(TfLiteContext* context, TfLiteNode* node) {
  const Scale* scale = node->user_data;
  const TfLiteTensor* x = input_of(context, node);
  float* scratch = context->tensors[node->temporaries->data[0]].data.f;
  for (size_t i = 0; i < x->bytes / sizeof(float); ++i) scratch[i] = x->data.f[i] * scale->factor;
  memcpy(output_of(context, node)->data.f, scratch, x->bytes);
  return kTfLiteOk;
}

const TfLiteRegistration scale = {init_scale, free_scale, prepare_scale, invoke_scale};

/* First gives the first of a vector of strings. */
static TfLiteStatus invoke_first(TfLiteContext* context, TfLiteNode* node) {
  const TfLiteTensor* words = input_of(context, node);
  TfLiteTensor* first = output_of(context, node);
  const int32_t size = words->data.i32[2] - words->data.i32[1];
  const int32_t header[] = {1, 12, 12 + size};
  context->ResizeTensor(context, first, TfLiteIntArrayCreate(0));
  TfLiteTensorDataFree(first);
  TfLiteTensorRealloc(sizeof(header) + size, first);
  memcpy(first->data.raw, header, sizeof(header));
  memcpy(first->data.raw + sizeof(header), words->data.raw + words->data.i32[1], size);
  return kTfLiteOk;
}

const TfLiteRegistration first = {.invoke = invoke_first};

/* Offset adds its user data to its one input, through the opaque interface. */
static TfLiteStatus prepare_offset(TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
  if (TfLiteOpaqueNodeNumberOfInputs(node) != 1 || TfLiteOpaqueNodeGetInput(context, node, 1)) {
    TfLiteOpaqueContextReportError(context, "Offset takes %s input", "one");
    return kTfLiteError;
  }
  const TfLiteOpaqueTensor* x = TfLiteOpaqueNodeGetInput(context, node, 0);
  TfLiteIntArray* dims = TfLiteIntArrayCreate(TfLiteOpaqueTensorNumDims(x));
  for (int i = 0; i < dims->size; ++i) dims->data[i] = TfLiteOpaqueTensorDim(x, i);
  return TfLiteOpaqueContextResizeTensor(context, TfLiteOpaqueNodeGetOutput(context, node, 0),
                                         dims);
}

static void* init_offset(void* offset, TfLiteOpaqueContext* context, const char* options,
                         size_t bytes) {
  return offset;
}

static TfLiteStatus invoke_offset(void* offset, TfLiteOpaqueContext* context,
                                  TfLiteOpaqueNode* node) {
  const TfLiteOpaqueTensor* x = TfLiteOpaqueNodeGetInput(context, node, 0);
  const size_t bytes = TfLiteOpaqueTensorByteSize(x);
  float* y = TfLiteOpaqueTensorData(TfLiteOpaqueNodeGetOutput(context, node, 0));
  if (TfLiteOpaqueNodeGetUserData(node) != offset) return kTfLiteError;
  TfLiteOpaqueTensorCopyToBuffer(x, y, bytes);
  for (size_t i = 0; i < bytes / sizeof(float); ++i) y[i] += *(float*)offset;
  return kTfLiteOk;
}

TfLiteOperator* make_offset(void) {
  static float offset = 10;
  TfLiteOperator* op = TfLiteOperatorCreate(32, "Offset", 1, &offset);
  TfLiteOperatorSetInitWithData(op, init_offset);
  TfLiteOperatorSetPrepare(op, prepare_offset);
  TfLiteOperatorSetInvokeWithData(op, invoke_offset);
  return op;
}

const char* describe(const TfLiteTensor* t) {
  static char text[200];
  const TfLiteAffineQuantization* affine = t->quantization.params;
  const int last = affine->scale->size - 1;
  snprintf(text, sizeof(text), "%s type %d, %dx%d, %zu bytes, kind %d, first %d, axis %d: %g %d",
           t->name, t->type, t->dims->data[0], t->dims->data[1], t->bytes, t->allocation_type,
           t->data.int8[0], affine->quantized_dimension, affine->scale->data[last],
           affine->zero_point->data[last]);
  return text;
}

/* As the Swift binding does it. */
TfLiteDelegate* add_xnnpack(TfLiteInterpreterOptions* options, int threads) {
  TfLiteXNNPackDelegateOptions chosen = TfLiteXNNPackDelegateOptionsDefault();
  chosen.num_threads = threads;
  TfLiteDelegate* delegate = TfLiteXNNPackDelegateCreate(&chosen);
  TfLiteInterpreterOptionsAddDelegate(options, delegate);
  return delegate;
}

/* Threads gives the number that its context recommends. */
static TfLiteStatus invoke_threads(TfLiteContext* context, TfLiteNode* node) {
  output_of(context, node)->data.i32[0] = context->recommended_num_threads;
  return kTfLiteOk;
}

const TfLiteRegistration threads = {.invoke = invoke_threads};
