// Header-only C++20 over generate.h, which documents each call.
#pragma once

#include "keel/generate.h"
#include "keel/keel.hpp"

#ifdef KEEL_HAS_CPP_API  // Otherwise keel.hpp has said why not.

#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

// It needs no `struct_size` here.
using GenerationOptions = keel_generation_options;

class Generator {
 public:
  explicit Generator(const Model& model, const RunnerOptions& runner = {},
                     const Model* embedder = nullptr) {
    const auto sized = detail::sized(runner);
    const auto options = detail::sized(keel_generator_options{
        .runner = &sized, .embedder = embedder != nullptr ? embedder->get() : nullptr});
    handle_.reset(detail::receive<keel_generator*>(keel_generator_create, model.get(), &options));
  }

  keel_generator_info info() const {
    return detail::query<keel_generator_info>(keel_generator_describe, get());
  }
  std::span<const int32_t> tokens() const {
    const keel_generator_info described = info();
    return {described.tokens, described.token_count};
  }

  void append(std::span<const int32_t> ids) {
    check(keel_generator_append(get(), ids.data(), ids.size()));
  }
  void set_tokens(std::span<const int32_t> ids) {
    check(keel_generator_set_tokens(get(), ids.data(), ids.size()));
  }
  void rewind(size_t count) { check(keel_generator_rewind(get(), count)); }
  void prepare() { check(keel_generator_prepare(get())); }

  std::span<const float> logits(const RunOptions& run = {}) {
    const auto sized = detail::sized(run);
    return {detail::receive<const float*>(keel_generator_logits, get(), &sized),
            info().vocabulary_size};
  }
  std::vector<float> score(std::span<const int32_t> ids, const RunOptions& run = {}) {
    const auto sized = detail::sized(run);
    std::vector<float> scores(ids.size());
    check(keel_generator_score(get(), ids.data(), ids.size(), &sized, scores.data()));
    return scores;
  }

  // Returns the new tokens, which are valid until the generator is next changed.
  std::span<const int32_t> generate(const GenerationOptions& options = {},
                                    const RunOptions& run = {}) {
    const auto sized_options = detail::sized(options);
    const auto sized_run = detail::sized(run);
    const size_t before = tokens().size();
    check(keel_generator_generate(get(), &sized_options, &sized_run));
    return tokens().subspan(before);
  }
  // The same, with `bool on_token(const keel_generated_token&)` as the callback. It may throw.
  template <typename OnToken>
  std::span<const int32_t> stream(GenerationOptions options, OnToken on_token,
                                  const RunOptions& run = {}) {
    struct Listener {
      OnToken& on_token;
      std::exception_ptr thrown;
    } listener{on_token, nullptr};
    options.user_data = &listener;
    options.on_token = [](void* data, const keel_generated_token* token) -> bool {
      auto& self = *static_cast<Listener*>(data);
      try {
        return self.on_token(*token);
      } catch (...) {
        self.thrown = std::current_exception();
        return false;
      }
    };
    const std::span<const int32_t> generated = generate(options, run);
    if (listener.thrown) std::rethrow_exception(listener.thrown);
    return generated;
  }

  std::string save() {
    std::string saved(detail::receive<size_t>(keel_generator_save, get(), nullptr, size_t{0}), 0);
    detail::receive<size_t>(keel_generator_save, get(), saved.data(), saved.size());
    return saved;
  }
  void restore(std::string_view saved) {
    check(keel_generator_restore(get(), saved.data(), saved.size()));
  }

  keel_generator* get() const { return handle_.get(); }

 private:
  struct Release {
    void operator()(keel_generator* generator) const { keel_generator_release(generator); }
  };

  std::unique_ptr<keel_generator, Release> handle_;
};

}  // namespace keel

#endif  // KEEL_HAS_CPP_API
