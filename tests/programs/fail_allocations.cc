// Fails each allocation in turn, each time in a new process, while a model is loaded, planned, run,
// resized and released. Prints each fault, and then the number of allocations.
//
//   keel_fail_allocations MODEL FOLDER [xnnpack] [threads] [cache] [guard] [lasting] [first-use]
//
// With `lasting`, all later allocations fail too. With `first-use`, the process has not used Keel
// before, so what is set up once fails as well.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <optional>
#include <set>
#include <string_view>

#include "tests/programs/exercise.h"
#include "tests/support/allocation_counter.h"

namespace keel::test {
namespace {

constexpr std::array<int64_t, 2> kSizes{2, 5};
constexpr int kNoneLeft = 77;  // The exit status of a child whose work ended before the failure.
constexpr unsigned kSecondsOfAHang = 600;

struct Setting {
  std::string model;
  std::string folder;
  std::set<std::string_view> words;

  bool has(std::string_view word) const { return words.contains(word); }
  RunnerOptions runner(const Workspace* workspace = nullptr) const {
    return {.threads = has("threads") ? 2 : 1,
            .kernels = has("xnnpack") ? KEEL_KERNELS_XNNPACK : KEEL_KERNELS_AUTO,
            .workspace = workspace != nullptr ? workspace->get() : nullptr};
  }
};

// Whether `work` ran out of memory, which is the only way in which it may fail.
bool runs_out(core::FunctionRef<void()> work) {
  try {
    work();
    return false;
  } catch (const std::bad_alloc&) {  // From keel.hpp, which allocates too.
    return true;
  } catch (const Error& error) {
    if (error.status() == KEEL_OUT_OF_MEMORY) return true;
    stop_failing_allocations();
    give_up(std::string("another error than a lack of memory: ") + error.what());
  }
}

void require(bool holds, const char* fault) {
  if (holds) return;
  stop_failing_allocations();
  give_up(fault);
}

// Leaves the same in the code cache and in the last error, whatever came before.
Holdings settled_holdings() {
  const size_t limit = code_cache_info().limit_bytes;
  set_code_cache_limit(0);
  set_code_cache_limit(limit);
  keel_runner_prepare(nullptr);
  return holdings();
}

// The samples, a workspace, and another runner that uses it.
class Neighbourhood {
 public:
  explicit Neighbourhood(const Setting& setting)
      : setting_(setting), neighbour_(Model(setting.model), setting.runner(&workspace_)) {
    for (const int64_t size : kSizes) {
      samples_.emplace_back(Model(setting.model), setting.runner(), size);
    }
    inputs_ = samples_[0].inputs.views();
    answers_ = samples_[0].outputs.views();
    require(samples_[0].is_answered_by(neighbour_), "the neighbour is wrong at the start");
  }

  // Whether the allocation of that index was reached.
  bool visit(size_t failing) {
    std::optional<Model> model;
    std::optional<Runner> runner;
    const bool is_lasting = setting_.has("lasting");
    fail_allocation(failing, is_lasting);
    const bool ran_out = runs_out([&] {
      const char* cache = setting_.has("cache") ? setting_.folder.c_str() : nullptr;
      model.emplace(setting_.model, ModelOptions{.cache_dir = cache});
      if (setting_.has("guard")) {
        use_a_guard(*model);
        return;
      }
      runner.emplace(*model, setting_.runner(&workspace_));
      use(*runner);
    });
    if (is_lasting || !ran_out) {  // Releasing must need no memory.
      runner.reset();
      model.reset();
    }
    const bool was_reached = stop_failing_allocations();
    require(was_reached || !ran_out, "an error without a cause");
    require(samples_[0].is_answered_by(neighbour_), "the neighbour is wrong afterwards");
    if (runner) use(*runner);
    require(samples_[0].is_answered_by(neighbour_), "the neighbour is wrong after a second try");
    return was_reached;
  }

  // Gives back what the workspace has grown by.
  void settle() {
    workspace_.trim();
    require(samples_[0].is_answered_by(neighbour_), "the neighbour is wrong after a trim");
  }

 private:
  void use(Runner& runner) const {
    for (const Sample& sample : samples_) {
      require(sample.is_answered_by(runner, {.profile = true}), "a wrong answer");
    }
    runner.profile();
  }

  void use_a_guard(const Model& model) const {
    const keel_accelerator accelerator = rote_accelerator(answers_);
    const RunnerOptions cpu = setting_.runner(&workspace_);
    Guard guard(model, {.state_dir = setting_.folder.c_str(),
                        .device = "none",
                        .driver = "rote",
                        .accelerator = &accelerator,
                        .runner = &cpu,
                        .compile_timeout_seconds = kSecondsOfAHang,
                        .run_timeout_seconds = kSecondsOfAHang});
    guard.run(inputs_);
    // Without memory for the sample there is never a verdict.
    const keel_guard_info report = guard.info(1);
    require(report.status == KEEL_OK || report.status == KEEL_OUT_OF_MEMORY, report.detail);
    require(!runs_out([&] { guard.run(inputs_); }), "a request failed that the CPU could serve");
    require(samples_[0].outputs.are_outputs_of(guard), "a wrong answer from the guard");
  }

  const Setting& setting_;
  Workspace workspace_;
  Runner neighbour_;
  std::vector<Sample> samples_;
  std::vector<keel_tensor> inputs_;
  std::vector<keel_tensor> answers_;
};

bool try_beside_a_neighbour(Neighbourhood& neighbourhood, size_t failing) {
  const Holdings before = settled_holdings();
  const bool was_reached = neighbourhood.visit(failing);
  neighbourhood.settle();
  const Holdings after = settled_holdings();
  if (after != before) {
    give_up("a leak of " + std::to_string(after.blocks - before.blocks) + " blocks, " +
            std::to_string(after.mapped_bytes - before.mapped_bytes) + " mapped bytes and " +
            std::to_string(after.descriptors - before.descriptors) + " descriptors");
  }
  return was_reached;
}

bool try_at_first_use(const Setting& setting, size_t failing) {
  fail_allocation(failing, setting.has("lasting"));
  runs_out([&] { Sample(Model(setting.model), setting.runner(), kSizes[0]); });
  const bool was_reached = stop_failing_allocations();
  Neighbourhood(setting).settle();
  return was_reached;
}

int try_each_allocation(const Setting& setting) {
  // A fork keeps one thread, so the neighbour that children inherit has no workers.
  Setting single = setting;
  single.words.erase("threads");
  std::optional<Neighbourhood> neighbourhood;
  if (!setting.has("first-use")) {
    neighbourhood.emplace(single);
    single.words = setting.words;
    neighbourhood->visit(SIZE_MAX);  // What the process sets up once is then no leak.
    neighbourhood->settle();
  }
  size_t faults = 0;
  for (size_t failing = 0;; ++failing) {
    std::filesystem::remove_all(setting.folder);
    const pid_t child = fork();
    require(child >= 0, "cannot fork");
    if (child == 0) {
      alarm(kSecondsOfAHang);
      const bool was_reached = neighbourhood ? try_beside_a_neighbour(*neighbourhood, failing)
                                             : try_at_first_use(setting, failing);
      _exit(was_reached ? EXIT_SUCCESS : kNoneLeft);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) == kNoneLeft) {
      std::printf("%zu\n", failing);
      return faults == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (status == 0) continue;
    std::fprintf(stderr, "  at allocation %zu: %s %d\n", failing,
                 WIFSIGNALED(status) ? "signal" : "status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    constexpr size_t kMostFaults = 200;
    require(++faults < kMostFaults, "too many faults");
  }
}

}  // namespace
}  // namespace keel::test

int main(int argc, char** argv) {
  using namespace keel::test;
  if (argc < 3) give_up("usage: keel_fail_allocations MODEL FOLDER [WORD]...");
  require(can_count_allocations(), "this build cannot stand in for the allocator");
  return try_each_allocation({argv[1], argv[2], {argv + 3, argv + argc}});
}
