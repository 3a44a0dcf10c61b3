#include "keel/generate.h"

#include "src/api/boundary.h"
#include "src/api/handles.h"
#include "src/api/opening.h"
#include "src/generate/generator.h"
#include "subgraph_builder/container/container.h"

using namespace keel::core;

struct keel_generator {
  Generator generator;
  CallState calls;
};

namespace {

template <typename Body>
keel_status use_generator(keel_generator* handle, Body body) {
  return call_exclusively(handle, "the generator", [&] { body(handle->generator); });
}

template <typename T>
std::span<T> list_of(T* items, size_t count, const char* name) {
  if (count != 0) required(items, name);
  return {items, count};
}

// Another model of the same container, or null.
std::shared_ptr<const Model> open_companion(const Model& model, std::string_view name) {
  const Section* section = model.container()->find(name);
  if (section == nullptr || section->kind != KEEL_SECTION_MODEL) return nullptr;
  return open_model(model.container(), section, {});
}

}  // namespace

keel_status keel_generator_create(keel_model* model, const keel_generator_options* given,
                                  keel_generator** generator) {
  return catch_errors([&] {
    keel_generator*& result = required(generator, "the result");
    const keel_generator_options options = read_options(given);
    const keel_runner_options runner = read_runner_options(options.runner);
    require_argument(runner.signature == nullptr && runner.share_state_with == nullptr &&
                         runner.extra_output_count == 0 && runner.skip_padding == nullptr,
                     "a generator chooses its own signatures, state, outputs and padding");
    const std::shared_ptr<const Model>& decoder = required(model, "the model").model;
    const Generator::Models models{decoder,
                                   options.embedder != nullptr
                                       ? options.embedder->model
                                       : open_companion(*decoder, kEmbedderSection),
                                   open_companion(*decoder, kLayerEmbedderSection)};
    result = new keel_generator{{models, shared_by(runner), runner}};
  });
}

void keel_generator_release(keel_generator* generator) { release_after_call(generator); }

keel_status keel_generator_describe(const keel_generator* generator, keel_generator_info* info) {
  return catch_errors(
      [&] { write_info(info, required(generator, "the generator").generator.info()); });
}

keel_status keel_generator_append(keel_generator* generator, const int32_t* tokens, size_t count) {
  return use_generator(generator,
                       [&](Generator& it) { it.append(list_of(tokens, count, "the tokens")); });
}

keel_status keel_generator_set_tokens(keel_generator* generator, const int32_t* tokens,
                                      size_t count) {
  return use_generator(generator,
                       [&](Generator& it) { it.set_tokens(list_of(tokens, count, "the tokens")); });
}

keel_status keel_generator_rewind(keel_generator* generator, size_t count) {
  return use_generator(generator, [&](Generator& it) { it.rewind(count); });
}

keel_status keel_generator_prepare(keel_generator* generator) {
  return use_generator(generator, [](Generator& it) { it.prepare(); });
}

keel_status keel_generator_logits(keel_generator* generator, const keel_run_options* run,
                                  const float** logits) {
  return use_generator(generator, [&](Generator& it) {
    const float*& result = required(logits, "the result");
    result = it.logits(read_options(run)).data();
  });
}

keel_status keel_generator_score(keel_generator* generator, const int32_t* tokens, size_t count,
                                 const keel_run_options* run, float* log_probabilities) {
  return use_generator(generator, [&](Generator& it) {
    it.score(list_of(tokens, count, "the tokens"), read_options(run),
             list_of(log_probabilities, count, "the result"));
  });
}

keel_status keel_generator_generate(keel_generator* generator, const keel_generation_options* given,
                                    const keel_run_options* run) {
  return use_generator(generator, [&](Generator& it) {
    const keel_generation_options options = read_options(given);
    list_of(options.stop_tokens, options.stop_token_count, "stop_tokens");
    it.generate(options, read_options(run));
  });
}

keel_status keel_generator_save(keel_generator* generator, void* data, size_t capacity,
                                size_t* bytes) {
  return use_generator(generator, [&](Generator& it) {
    size_t& result = required(bytes, "the result");
    const size_t needed = it.saved_bytes();
    if (data != nullptr) {
      require_argument(capacity >= needed, "the conversation takes ", needed,
                       " bytes, but the buffer has ", capacity);
      it.save({static_cast<std::byte*>(data), needed});
    }
    result = needed;
  });
}

keel_status keel_generator_restore(keel_generator* generator, const void* data, size_t bytes) {
  return use_generator(generator, [&](Generator& it) {
    it.restore(list_of(static_cast<const std::byte*>(data), bytes, "the data"));
  });
}
