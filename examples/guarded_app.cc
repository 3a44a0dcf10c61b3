// An app that serves requests while it tries an accelerator. Its "GPU" is a second Keel runner, so
// that it runs anywhere; put your driver's calls in the three places marked below.
#include <cstdio>
#include <keel/fallback.hpp>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

namespace {

struct Gpu {
  keel::Model model;
  std::optional<keel::Runner> compiled;
};

keel_status compile(void* user_data) {
  Gpu& gpu = *static_cast<Gpu*>(user_data);
  gpu.compiled.emplace(gpu.model);  // Your driver. An exception counts as an error.
  return KEEL_OK;
}

keel_status run(void* user_data, const keel_tensor* inputs, size_t input_count,
                keel_tensor* outputs, size_t output_count) {
  keel::Runner& compiled = *static_cast<Gpu*>(user_data)->compiled;
  for (size_t i = 0; i < input_count; ++i) compiled.set_input(i, keel::TensorView(inputs[i]));
  compiled.run();  // Your driver.
  for (size_t i = 0; i < output_count; ++i) outputs[i] = compiled.output(i).get();
  return KEEL_OK;
}

void release(void* user_data) {
  delete static_cast<Gpu*>(user_data);  // Your driver.
}

void serve(const char* path, const char* state_dir) {
  const keel::Model model(path);
  auto gpu = std::make_unique<Gpu>(Gpu{model});
  const keel_accelerator accelerator{
      .compile = compile, .run = run, .release = release, .user_data = gpu.get()};
  keel::Guard guard(model, {.state_dir = state_dir,
                            .device = "Example GPU",
                            .driver = "1.0",
                            .accelerator = &accelerator});
  std::ignore = gpu.release();  // The guard calls `release` from now on.

  const keel_subgraph_info graph = model.subgraph(0);
  std::vector<std::vector<float>> data(graph.input_count);
  std::vector<keel_tensor> inputs;
  for (size_t i = 0; i < graph.input_count; ++i) {
    const keel_tensor_info port = model.tensor({0, graph.inputs[i]});
    size_t count = 1;
    for (size_t axis = 0; axis < port.rank; ++axis) count *= port.shape[axis];
    data[i].assign(count, 1.0F);
    inputs.push_back(keel::TensorView({port.shape, port.rank}, data[i]).get());
  }

  guard.run(inputs);  // Answered at once, whatever the accelerator is doing.
  std::printf("output 0 begins with %.4f\n", guard.output(0).values<float>()[0]);

  const keel_guard_info report = guard.info(/*wait_seconds=*/60);  // An app need not wait.
  std::printf("%s%s %s\n", report.verdict == KEEL_VERDICT_ACCELERATOR ? "accelerator" : "cpu",
              report.is_remembered ? " (remembered)" : "", report.detail);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fprintf(stderr, "usage: %s MODEL STATE_DIR\n", argv[0]);
    return 2;
  }
  try {
    serve(argv[1], argv[2]);
  } catch (const keel::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
