/* Runs a model with float inputs, and prints the start of its first output. */
#include <keel/keel.h>
#include <stdio.h>

static keel_status run(keel_runner* runner) {
  for (size_t i = 0; i < keel_runner_input_count(runner); ++i) {
    void* data = NULL;
    size_t bytes = 0;
    const keel_status status = keel_runner_input_buffer(runner, i, &data, &bytes);
    if (status != KEEL_OK) return status;
    for (size_t k = 0; k < bytes / sizeof(float); ++k) ((float*)data)[k] = 1.0F;
  }
  return keel_runner_run(runner, NULL);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  keel_model* model = NULL;
  keel_runner* runner = NULL;
  keel_tensor output;
  keel_runner_options options = KEEL_INIT(keel_runner_options);
  options.threads = 2;

  const bool succeeded = keel_model_open(argv[1], NULL, &model) == KEEL_OK &&
                         keel_runner_create(model, &options, &runner) == KEEL_OK &&
                         run(runner) == KEEL_OK &&
                         keel_runner_output(runner, 0, &output) == KEEL_OK;
  if (!succeeded) {
    fprintf(stderr, "%s\n", keel_last_error());
  } else if (output.type == KEEL_FLOAT32 && output.bytes != 0) {
    printf("output 0 begins with %.4f\n", *(const float*)output.data);
  }
  keel_runner_release(runner);
  keel_model_release(model);
  return succeeded ? 0 : 1;
}
