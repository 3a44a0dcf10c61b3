/* run_model.c as it is written for TensorFlow Lite. Only the header and the library are Keel's. */
#include <keel/tflite_c.h>
#include <stdio.h>

static TfLiteStatus run(TfLiteInterpreter* interpreter) {
  if (TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk) return kTfLiteError;
  for (int32_t i = 0; i < TfLiteInterpreterGetInputTensorCount(interpreter); ++i) {
    const TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, i);
    float* values = TfLiteTensorData(input);
    for (size_t k = 0; k < TfLiteTensorByteSize(input) / sizeof(float); ++k) values[k] = 1.0F;
  }
  return TfLiteInterpreterInvoke(interpreter);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  TfLiteModel* model = TfLiteModelCreateFromFile(argv[1]);
  if (model == NULL) return 1;
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, NULL);
  const bool succeeded = interpreter != NULL && run(interpreter) == kTfLiteOk;
  const TfLiteTensor* output = succeeded ? TfLiteInterpreterGetOutputTensor(interpreter, 0) : NULL;
  if (output != NULL && TfLiteTensorType(output) == kTfLiteFloat32 &&
      TfLiteTensorByteSize(output) != 0) {
    printf("output 0 begins with %.4f\n", *(const float*)TfLiteTensorData(output));
  }
  TfLiteInterpreterDelete(interpreter);
  TfLiteModelDelete(model);
  return succeeded ? 0 : 1;
}
