// Makes a random sequence of calls on two runners, and failing calls in between on one of them.
// Each failure must leave all that the caller can see as it was, and the two must go on to agree.
// Prints how often each kind of failure happened.
//
//   keel_fail_calls MODEL SEED STEPS
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <random>

#include "tests/programs/exercise.h"
#include "tests/support/allocation_counter.h"

namespace keel::test {
namespace {

constexpr size_t kBufferBytes = size_t{4} << 10;
constexpr size_t kNoPort = 99;
constexpr std::array<const char*, 3> kWords{"", "keel", "a text too long to be stored inline"};

template <typename T>
void note(std::string& text, const T& value) {
  text.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// A runner, and a buffer for each of its inputs and outputs.
struct Client {
  explicit Client(const Model& model)
      : runner(model, {.threads = 1, .workspace = workspace.get()}),
        buffers((runner.input_count() + runner.output_count()) * kBufferBytes) {}

  keel_runner* get() const { return runner.get(); }

  keel_binding binding(bool is_output, size_t index, size_t capacity = kBufferBytes) {
    const size_t port = is_output ? runner.input_count() + index : index;
    return {is_output, index, &buffers[port * kBufferBytes], capacity};
  }

  // All that a caller can see of the inputs or outputs.
  std::string ports(bool are_outputs, bool with_addresses) const {
    std::string seen;
    for (size_t i = 0; i < (are_outputs ? runner.output_count() : runner.input_count()); ++i) {
      keel_tensor tensor{};
      note(seen, (are_outputs ? keel_runner_output : keel_runner_input)(get(), i, &tensor));
      const TensorView view(tensor);
      for (const int64_t size : view.shape()) note(seen, size);
      note(seen, tensor.bytes);
      note(seen, tensor.data == nullptr);
      if (with_addresses) note(seen, std::array<const void*, 2>{tensor.shape, tensor.data});
      if (tensor.type == KEEL_STRING) {
        for (const keel_string& text : view.values<keel_string>())
          seen.append(text.data, text.size);
      } else {
        seen.append(reinterpret_cast<const char*>(view.bytes().data()), view.bytes().size());
      }
    }
    return seen;
  }

  bool has_profile() const {
    keel_profile* profile = nullptr;
    keel_runner_profile(get(), &profile);
    keel_profile_release(profile);
    return profile != nullptr;
  }

  std::string everything(bool with_addresses) const {
    return ports(false, with_addresses) + ports(true, with_addresses) +
           (has_profile() ? "profile" : "") + std::string(buffers.data(), buffers.size());
  }

  Workspace workspace;
  Runner runner;
  std::vector<char> buffers;
};

// One call of the C API. It allocates nothing of its own.
struct Call {
  const char* name;
  std::function<keel_status(Client&)> make;
  bool is_run = false;
};

class Sequence {
 public:
  Sequence(const char* path, unsigned seed)
      : subject_(Model(path)), twin_(Model(path)), random_(seed) {}

  void step() {
    choose_input();
    for (size_t count = below(3); count != 0; --count) refuse(pick(wrong_calls()));
    if (below(16) == 0) cancel_a_run();
    // After a trim, preparing needs memory even for a known shape.
    if (below(8) == 0) subject_.workspace.trim();
    const Call call = pick(valid_calls());
    const bool starves = !call.is_run && can_count_allocations() && below(4) != 0;
    const keel_status status = starves ? make_with_ever_more_memory(call) : make(call);
    if (status != call.make(twin_) || subject_.everything(false) != twin_.everything(false)) {
      give_up(std::string("the runners differ after ") + call.name);
    }
    if (call.is_run && status == KEEL_OK) ++counts_["good runs"];
  }

  void print_counts() const {
    for (const auto& [name, count] : counts_) std::printf("%zu %s\n", count, name.c_str());
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  Call pick(const std::vector<Call>& calls) { return calls[below(calls.size())]; }

  // A valid tensor for one of the inputs.
  void choose_input() {
    input_ = below(subject_.runner.input_count());
    tensors_ = Tensors::inputs_of(subject_.runner, static_cast<int64_t>(1 + below(12)));
    tensor_ = tensors_.views()[input_];
    if (tensor_.type != KEEL_STRING) return;
    strings_.resize(tensor_.bytes / sizeof(keel_string));
    for (keel_string& text : strings_) {
      text.data = kWords[below(kWords.size())];
      text.size = std::strlen(text.data);
    }
    tensor_.data = strings_.data();
  }

  static Call bind(const char* name, std::function<std::array<keel_binding, 2>(Client&)> choose) {
    return {name, [choose = std::move(choose)](Client& c) {
              return keel_runner_bind(c.get(), choose(c).data(), 2);
            }};
  }

  Call set(const char* name, size_t index, keel_tensor tensor) {
    return {name, [=](Client& c) { return keel_runner_set_input(c.get(), index, &tensor); }};
  }

  static Call run(const char* name, keel_run_options options) {
    return {name, [=](Client& c) { return keel_runner_run(c.get(), &options); }, true};
  }

  // Some still fail where an input is not set, holds strings, or a buffer is too small.
  std::vector<Call> valid_calls() {
    const size_t output = below(subject_.runner.output_count());
    const size_t capacity = below(4) == 0 ? 8 : kBufferBytes;
    const Call running = run("run", {sizeof(keel_run_options), below(2) == 0});
    const Call setting = set("set_input", input_, tensor_);
    return {running,
            running,
            running,
            running,
            setting,
            setting,
            setting,
            {"resize_input",
             [&](Client& c) {
               return keel_runner_resize_input(c.get(), input_, tensor_.shape, tensor_.rank);
             }},
            {"input_buffer",
             [&](Client& c) {
               void* data = nullptr;
               size_t bytes = 0;
               return keel_runner_input_buffer(c.get(), input_, &data, &bytes);
             }},
            bind("bind",
                 [=, this](Client& c) {
                   return std::array{c.binding(false, input_), c.binding(true, output, capacity)};
                 }),
            bind("unbind",
                 [=, this](Client&) {
                   return std::array{keel_binding{false, input_}, keel_binding{true, output}};
                 }),
            {"prepare", [](Client& c) { return keel_runner_prepare(c.get()); }},
            {"plan",
             [](Client& c) {
               keel_profile* profile = nullptr;
               const keel_status status = keel_runner_plan(c.get(), &profile);
               keel_profile_release(profile);
               return status;
             }},
            {"reset", [](Client& c) { return keel_runner_reset(c.get()); }}};
  }

  std::vector<Call> wrong_calls() {
    static constexpr std::array<int64_t, 2> kNegative{3, -1};
    const auto changed = [&](auto change) {
      keel_tensor tensor = tensor_;
      change(tensor);
      return tensor;
    };
    const auto resize = [](const char* name, size_t index, const int64_t* shape, size_t rank) {
      return Call{name,
                  [=](Client& c) { return keel_runner_resize_input(c.get(), index, shape, rank); }};
    };
    const auto bind_after_a_good_one = [&](const char* name, auto choose) {
      return bind(name,
                  [=, this](Client& c) { return std::array{c.binding(false, input_), choose(c)}; });
    };
    return {
        set("setting no input", kNoPort, tensor_),
        set("setting another type", input_, changed([](auto& t) { t.type = KEEL_COMPLEX64; })),
        set("setting too few bytes", input_, changed([](auto& t) { --t.bytes; })),
        set("setting no data", input_, changed([](auto& t) { t.data = nullptr; })),
        resize("resizing no input", kNoPort, tensor_.shape, tensor_.rank),
        resize("a negative size", input_, kNegative.data(), kNegative.size()),
        resize("a null shape", input_, nullptr, 1),
        bind_after_a_good_one("binding no output",
                              [](Client&) { return keel_binding{true, kNoPort}; }),
        bind_after_a_good_one("binding too little",
                              [&](Client& c) { return c.binding(false, input_, 1); }),
        bind_after_a_good_one("binding an overlap",
                              [&](Client& c) {
                                return keel_binding{
                                    true, 0, static_cast<char*>(c.binding(false, input_).data) + 8,
                                    kBufferBytes};
                              }),
        {"the buffer of no input",
         [](Client& c) {
           void* data = nullptr;
           size_t bytes = 0;
           return keel_runner_input_buffer(c.get(), kNoPort, &data, &bytes);
         }},
        {"a plan to nowhere", [](Client& c) { return keel_runner_plan(c.get(), nullptr); }},
        {"tuning without a folder", [](Client& c) { return keel_runner_tune(c.get(), nullptr); }},
        run("a negative timeout", {.struct_size = sizeof(keel_run_options), .timeout_seconds = -1}),
        run("options without a size", {})};
  }

  void require_unchanged(const std::string& before, const std::string& failure) {
    if (subject_.everything(true) != before) give_up("something changed by a failure: " + failure);
    ++counts_[failure];
  }

  void refuse(const Call& call) {
    const std::string before = subject_.everything(true);
    if (call.make(subject_) != KEEL_INVALID_ARGUMENT)
      give_up(std::string("no error for ") + call.name);
    require_unchanged(before, call.name);
  }

  keel_status make(const Call& call) {
    const std::string before = subject_.everything(true);
    const keel_status status = call.make(subject_);
    const bool has_started = call.is_run && std::strstr(keel_last_error(), "is not set") == nullptr;
    if (status != KEEL_OK && !has_started)
      require_unchanged(before, std::string("refused ") + call.name);
    return status;
  }

  keel_status make_with_ever_more_memory(const Call& call) {
    const std::string before = subject_.everything(true);
    // How often a call allocates depends on the CPU, and must not change the calls that follow.
    std::mt19937 random(random_());
    for (size_t allowed = 0;; allowed += 1 + random() % (1 + allowed / 2)) {
      fail_allocation(allowed, random() % 2 == 0);
      const keel_status status = call.make(subject_);
      stop_failing_allocations();
      if (status != KEEL_OUT_OF_MEMORY) return status;
      require_unchanged(before, std::string("no memory for ") + call.name);
    }
  }

  // A run that has started keeps only the inputs, so both runners begin again afterwards.
  void cancel_a_run() {
    const std::string inputs = subject_.ports(false, true);
    const Call call = run("run", {.struct_size = sizeof(keel_run_options),
                                  .profile = true,
                                  .should_cancel = [](void*) { return true; }});
    keel_tensor output{};
    if (call.make(subject_) == KEEL_CANCELLED) {
      if (subject_.ports(false, true) != inputs || subject_.has_profile() ||
          keel_runner_output(subject_.get(), 0, &output) == KEEL_OK) {
        give_up("a cancelled run changed an input, or left an output or a profile");
      }
      ++counts_["cancelled runs"];
    }
    call.make(twin_);
    subject_.runner.reset();
    twin_.runner.reset();
  }

  Client subject_;
  Client twin_;
  std::mt19937 random_;
  size_t input_ = 0;
  Tensors tensors_;
  std::vector<keel_string> strings_;
  keel_tensor tensor_{};
  std::map<std::string, size_t> counts_;
};

}  // namespace
}  // namespace keel::test

int main(int argc, char** argv) {
  using namespace keel::test;
  if (argc != 4) give_up("usage: keel_fail_calls MODEL SEED STEPS");
  // Several, since an input needs memory only until it has had its greatest size.
  constexpr long kSequences = 15;
  std::mt19937 seeds(std::stoul(argv[2]));
  for (long i = 0; i < kSequences; ++i) {
    Sequence sequence(argv[1], seeds());
    for (long steps = std::stol(argv[3]) / kSequences; steps > 0; --steps) sequence.step();
    sequence.print_counts();
  }
}
