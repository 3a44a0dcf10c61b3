// Runs a model with float inputs on a workspace that other models could share, and prints where
// the time went.
#include <algorithm>
#include <cstdio>
#include <keel/keel.hpp>
#include <map>
#include <string>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  const keel::Model model(argv[1]);
  const keel::Workspace workspace;
  keel::Runner runner(model, {.threads = 1, .workspace = workspace.get()});
  for (size_t i = 0; i < runner.input_count(); ++i) {
    std::ranges::fill(runner.input_buffer<float>(i), 1.0F);
  }
  runner.run({.profile = true});
  std::printf("output 0 begins with %.4f\n", runner.output(0).values<float>().front());

  const keel::Profile profile = runner.profile();
  std::map<std::string, double> microseconds;
  for (const keel_step_info& step : profile.steps()) {
    microseconds[step.kernel] += static_cast<double>(step.nanoseconds) / 1000;
  }
  for (const auto& [kernel, time] : microseconds)
    std::printf("%10.1f us  %s\n", time, kernel.c_str());
  std::printf("%zu operators in a workspace of %zu bytes\n", profile.operators().size(),
              workspace.bytes());
  return 0;
} catch (const keel::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
