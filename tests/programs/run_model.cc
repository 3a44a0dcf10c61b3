// `keel run` for builds that lack the program's image and audio libraries:
//
//   keel_run_model run MODEL --output-dir DIR [--input FILE.npy]... [--threads N] [--kernels KIND]
//                            [--instruction-set NAME] [--save-profile FILE]
//
// It prints, as JSON, the code cache's instruction set and how many steps each backend ran.
#include <fmt/core.h>

#include <map>
#include <string>
#include <vector>

#include "keel/recording.hpp"
#include "src/tools/common/failure.h"
#include "src/tools/io/files.h"
#include "src/tools/io/npy.h"

namespace keel::tools {
namespace {

struct Request {
  std::string model;
  std::vector<std::string> inputs;
  std::string output_folder;
  std::string profile_file;
  RunnerOptions options{};
};

Request parse(const std::vector<std::string>& words) {
  if (words.size() < 2 || words.size() % 2 != 0 || words[0] != "run") {
    reject("usage: keel_run_model run MODEL [--FLAG VALUE]...");
  }
  const std::map<std::string, keel_kernels> kinds{{"auto", KEEL_KERNELS_AUTO},
                                                  {"xnnpack", KEEL_KERNELS_XNNPACK},
                                                  {"reference", KEEL_KERNELS_REFERENCE},
                                                  {"keel", KEEL_KERNELS_KEEL}};
  Request request{words[1]};
  for (size_t i = 2; i < words.size(); i += 2) {
    const std::string& flag = words[i];
    const std::string& value = words[i + 1];
    if (flag == "--input") {
      request.inputs.push_back(value);
    } else if (flag == "--output-dir") {
      request.output_folder = value;
    } else if (flag == "--save-profile") {
      request.profile_file = value;
    } else if (flag == "--threads") {
      request.options.threads = std::stoi(value);
    } else if (flag == "--kernels" && kinds.contains(value)) {
      request.options.kernels = kinds.at(value);
    } else if (flag == "--instruction-set") {
      limit_instruction_set(value);
    } else {
      reject("'{} {}' is not understood", flag, value);
    }
  }
  if (request.output_folder.empty()) reject("--output-dir is required");
  return request;
}

void print_backends(const Profile& profile) {
  std::map<std::string, int> steps;
  for (const keel_step_info& step : profile.steps()) ++steps[step.backend];
  const char* generated = code_cache_info().instruction_set;
  fmt::print(R"({{"generated": "{}")", generated != nullptr ? generated : "");
  for (const auto& [backend, count] : steps) fmt::print(R"(, "{}": {})", backend, count);
  fmt::print("}}\n");
}

void save_profile(const Model& model, Runner& runner, const Request& request) {
  constexpr int kRuns = 3;
  Recording recording(model, {.model_name = request.model.c_str()});
  for (int i = 0; i < kRuns; ++i) {
    runner.run({.profile = true});
    recording.add(runner);
  }
  recording.save(request.profile_file);
}

void run(const Request& request) {
  const Model model(request.model);
  Runner runner(model, request.options);
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    runner.set_input(i, decode_npy(read_file(request.inputs[i]), runner.input_info(i).type).view());
  }
  runner.run({.profile = true});
  make_folder(request.output_folder);
  for (size_t i = 0; i < runner.output_count(); ++i) {
    write_file(fmt::format("{}/output_{}.npy", request.output_folder, i),
               encode_npy(runner.output(i)));
  }
  print_backends(runner.profile());
  if (!request.profile_file.empty()) save_profile(model, runner, request);
}

}  // namespace
}  // namespace keel::tools

int main(int argc, char** argv) try {
  keel::tools::run(keel::tools::parse({argv + 1, argv + argc}));
  return 0;
} catch (const keel::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  const bool is_bad_model =
      error.status() == KEEL_INVALID_MODEL || error.status() == KEEL_UNSUPPORTED;
  return is_bad_model ? 3 : 1;  // As the program does.
}
