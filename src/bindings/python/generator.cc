// Generators. Every call that runs the model releases the GIL.
#include <memory>

#include "keel/generate.hpp"
#include "src/bindings/python/bridge.h"
#include "src/bindings/python/cancellation_poll.h"
#include "src/bindings/python/exclusive.h"

namespace keel::python {
namespace {

using namespace nb::literals;
using NativeGenerator = Exclusive<Generator>;

std::span<const int32_t> tokens_in(const BufferView& array) {
  return {static_cast<const int32_t*>(array.data()), array.size() / sizeof(int32_t)};
}

template <typename T>
nb::bytes bytes_of(std::span<const T> items) {
  return nb::bytes(items.data(), items.size_bytes());
}

template <typename Function>
auto run_interruptibly(NativeGenerator& self, Function function) {
  CancellationPoll poll{nb::none()};
  return self.without_gil([&](Generator& generator) {
    return function(generator,
                    RunOptions{.should_cancel = CancellationPoll::ask, .user_data = &poll});
  });
}

NativeGenerator create(const Model& model, const Model* embedder, const Workspace* workspace,
                       const ThreadPool* thread_pool, const nb::dict& given) {
  const RunnerOptions options{
      .threads = nb::cast<int32_t>(given["threads"]),
      .kernels = static_cast<keel_kernels>(nb::cast<int>(given["kernels"])),
      .workspace = workspace != nullptr ? workspace->get() : nullptr,
      .disabled_optimizations = nb::cast<nb::bytes>(given["disabled_optimizations"]).c_str(),
      .memory_limit = nb::cast<size_t>(given["memory_limit"]),
      .precision = static_cast<keel_precision>(nb::cast<int>(given["precision"])),
      .thread_pool = thread_pool != nullptr ? thread_pool->get() : nullptr};
  const WithoutGil unlocked;
  return {Generator(model, options, embedder),
          "a generator serves one thread at a time, and no child that was forked during its run"};
}

nb::dict describe(NativeGenerator& self) {
  const keel_generator_info info = self.idle().info();
  nb::dict fields;
  fields["capacity"] = info.capacity;
  fields["vocabulary_size"] = info.vocabulary_size;
  fields["cached_count"] = info.cached_count;
  fields["threads"] = info.threads;
  return fields;
}

nb::bytes score(NativeGenerator& self, nb::handle tokens) {
  const BufferView array(tokens);
  const std::vector<float> scores = run_interruptibly(
      self, [&](Generator& it, const RunOptions& run) { return it.score(tokens_in(array), run); });
  return bytes_of(std::span(scores));
}

nb::tuple next_token(NativeGenerator& self, double temperature, size_t top_k, double top_p,
                     uint64_t seed, nb::handle stop_tokens, bool log_probabilities) {
  const BufferView stops(stop_tokens);
  const GenerationOptions options{.temperature = temperature,
                                  .top_k = top_k,
                                  .top_p = top_p,
                                  .seed = seed,
                                  .stop_tokens = tokens_in(stops).data(),
                                  .stop_token_count = tokens_in(stops).size(),
                                  .log_probabilities = log_probabilities};
  keel_generated_token next{};
  const auto keep_first = [&](const keel_generated_token& token) {
    next = token;
    return false;
  };
  run_interruptibly(
      self, [&](Generator& it, const RunOptions& run) { it.stream(options, keep_first, run); });
  return nb::make_tuple(next.id, next.log_probability, next.is_stop);
}

nb::bytes logits(NativeGenerator& self) {
  return bytes_of(
      run_interruptibly(self, [](Generator& it, const RunOptions& run) { return it.logits(run); }));
}

nb::bytes save(NativeGenerator& self) {
  const std::string saved = self.without_gil([](Generator& it) { return it.save(); });
  return nb::bytes(saved.data(), saved.size());
}

void restore(NativeGenerator& self, const nb::bytes& saved) {
  const std::string_view bytes(saved.c_str(), saved.size());
  self.without_gil([&](Generator& it) { it.restore(bytes); });
}

}  // namespace

void bind_generator(nb::module_& module) {
  using Self = NativeGenerator;
  nb::class_<Self>(module, "Generator")
      .def_static("create", create, "model"_a, "embedder"_a.none(), "workspace"_a.none(),
                  "thread_pool"_a.none(), "options"_a, nb::keep_alive<0, 1>(),
                  nb::keep_alive<0, 2>())
      .def("describe", describe)
      .def("tokens", [](Self& self) { return bytes_of(self.idle().tokens()); })
      .def("append",
           [](Self& self, nb::handle ids) { self.idle().append(tokens_in(BufferView(ids))); })
      .def("set_tokens",
           [](Self& self, nb::handle ids) { self.idle().set_tokens(tokens_in(BufferView(ids))); })
      .def("rewind", [](Self& self, size_t count) { self.idle().rewind(count); })
      .def("prepare", [](Self& self) { self.without_gil([](Generator& it) { it.prepare(); }); })
      .def("logits", logits)
      .def("score", score)
      .def("next_token", next_token)
      .def("save", save)
      .def("restore", restore);
}

}  // namespace keel::python
