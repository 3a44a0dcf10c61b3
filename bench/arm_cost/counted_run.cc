// Runs a model once on one thread, between the marks that block_counter.c looks for:
//
//   keel_counted_run MODEL FOLDER KERNELS PRECISION DISABLED whole|steps [SHAPE]...
//
// FOLDER has input_<i>.bin, and gets output_<i>.bin. KERNELS and PRECISION are numbers of the C
// API. With "steps" the counts are cut at each step's begin and end, and it prints a line for each
// part: the number of its step, or -1 between steps. Then it prints "KERNEL|BACKEND|SHAPES" for
// each step.
//
// If MODEL has a file `step` beside it, its inputs are as language_steps.py describes.
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "keel/keel.hpp"

namespace {

void forget_counts() { close(-1001); }
void write_counts() { close(-1002); }

// Follows the steps of a run, which nest where there is control flow.
struct StepLog {
  std::vector<std::string> kernels;
  std::vector<int> open_steps{-1};
  std::vector<int> parts;

  void end_part() {
    write_counts();
    parts.push_back(open_steps.back());
  }

  static void on_event(void* user_data, const keel_trace_event* event) {
    if (std::string_view(event->category) != "step") return;
    StepLog& log = *static_cast<StepLog*>(user_data);
    log.end_part();
    if (event->kind == KEEL_TRACE_BEGIN) {
      log.open_steps.push_back(static_cast<int>(log.kernels.size()));
      log.kernels.emplace_back(event->name);
    } else if (event->kind == KEEL_TRACE_END) {
      log.open_steps.pop_back();
    }
    forget_counts();
  }
};

std::string shapes_of(const keel_step_info& step) {
  std::ostringstream text;
  for (const keel_tensor& input : std::span(step.inputs, step.input_count)) {
    for (size_t i = 0; i < input.rank; ++i) text << (i == 0 ? " " : "x") << input.shape[i];
  }
  return text.str();
}

void count_steps(keel::Runner& runner) {
  StepLog log;
  keel_set_trace_callback(StepLog::on_event, &log);
  forget_counts();
  runner.run({.profile = true});
  log.end_part();
  keel_set_trace_callback(nullptr, nullptr);

  for (const int step : log.parts) std::cout << step << '\n';
  const keel::Profile profile = runner.profile();
  const std::vector<keel_step_info> steps = profile.steps();
  for (size_t i = 0; i < log.kernels.size(); ++i) {
    // In a loop the profile has one step for many executions.
    const bool is_known = steps.size() == log.kernels.size() && log.kernels[i] == steps[i].kernel;
    std::cout << log.kernels[i] << '|' << (is_known ? steps[i].backend : "") << '|'
              << (is_known ? shapes_of(steps[i]) : "") << '\n';
  }
}

void read_input(keel::Runner& runner, size_t index, const std::filesystem::path& file) {
  const std::span<std::byte> buffer = runner.input_buffer<std::byte>(index);
  std::ifstream(file, std::ios::binary)
      .read(reinterpret_cast<char*>(buffer.data()), std::ssize(buffer));
}

void set_input(keel::Runner& runner, size_t index, const std::filesystem::path& file,
               const std::string& shape) {
  std::istringstream sizes(shape);
  runner.resize_input(index, std::vector<int64_t>(std::istream_iterator<int64_t>(sizes), {}));
  read_input(runner, index, file);
}

// Returns the memory of the cache.
std::deque<std::vector<std::byte>> set_step_inputs(keel::Runner& runner,
                                                   const std::filesystem::path& folder) {
  std::deque<std::vector<std::byte>> cache;
  std::vector<keel_binding> bindings;
  for (size_t i = 0; i < runner.input_count(); ++i) {
    const std::string name = runner.input_info(i).name;
    if (const auto file = folder / (name + ".bin"); std::filesystem::exists(file)) {
      read_input(runner, i, file);
      continue;
    }
    auto& memory = cache.emplace_back(runner.input(i).get().bytes + KEEL_BUFFER_PADDING);
    bindings.push_back({false, i, memory.data(), memory.size()});
    bindings.push_back({true, runner.find_output(name), memory.data(), memory.size()});
  }
  runner.bind(bindings);
  return cache;
}

// All of them, or only the one that is named.
void save_outputs(const keel::Runner& runner, const std::filesystem::path& folder,
                  const std::string& only) {
  for (size_t i = 0; i < (only.empty() ? runner.output_count() : 1); ++i) {
    const keel_tensor output = runner.output(only.empty() ? i : runner.find_output(only)).get();
    std::ofstream(folder / ("output_" + std::to_string(i) + ".bin"), std::ios::binary)
        .write(static_cast<const char*>(output.data), static_cast<std::streamsize>(output.bytes));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  constexpr size_t kFirstShape = 6;
  const std::filesystem::path folder = words.at(1);
  const std::filesystem::path beside = std::filesystem::path(words.at(0)).parent_path();
  std::string signature;
  std::string checked;
  std::ifstream(beside / "step") >> signature >> checked;
  keel::Runner runner(keel::Model(words.at(0)),
                      {.signature = signature.empty() ? nullptr : signature.c_str(),
                       .threads = 1,
                       .kernels = static_cast<keel_kernels>(std::stoi(words.at(2))),
                       .disabled_optimizations = words.at(4).c_str(),
                       .precision = static_cast<keel_precision>(std::stoi(words.at(3)))});
  std::deque<std::vector<std::byte>> cache;
  if (!signature.empty()) cache = set_step_inputs(runner, beside);
  for (size_t i = 0; kFirstShape + i < words.size(); ++i) {
    set_input(runner, i, folder / ("input_" + std::to_string(i) + ".bin"), words[kFirstShape + i]);
  }

  // Emulating is slow, and once all is planned a first run costs hardly more than any other. A
  // profiled one has plans of its own to make.
  const bool by_step = words.at(5) == "steps";
  const bool needs_warming = !runner.plan().info().is_complete || by_step;
  if (needs_warming) {
    runner.run({.profile = by_step});
    save_outputs(runner, folder, checked);
  }
  if (by_step) {
    count_steps(runner);
  } else {
    forget_counts();
    runner.run();
    write_counts();
  }
  if (!needs_warming) save_outputs(runner, folder, checked);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
