#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "keel/generate.h"
#include "src/generate/sampler.h"
#include "src/generate/signature_step.h"

namespace keel::core {

// A conversation with a language model. generate.h documents each operation.
class Generator {
 public:
  struct Models {
    std::shared_ptr<const Model> decoder;
    // Either may be null.
    std::shared_ptr<const Model> embedder;
    std::shared_ptr<const Model> layer_embedder;
  };
  Generator(const Models& models, Runner::Shared shared, const keel_runner_options& options);

  keel_generator_info info() const;

  void append(std::span<const int32_t> tokens);
  void set_tokens(std::span<const int32_t> tokens);
  void rewind(size_t count);
  void prepare();

  std::span<const float> logits(const keel_run_options& run);
  void score(std::span<const int32_t> tokens, const keel_run_options& run,
             std::span<float> log_probabilities);
  void generate(const keel_generation_options& options, const keel_run_options& run);

  size_t saved_bytes() const;
  // `target` has exactly that size.
  void save(std::span<std::byte> target);
  void restore(std::span<const std::byte> saved);

 private:
  // The tokens that one run reads.
  struct Chunk {
    SignatureStep& step;
    size_t start;
    size_t count;
  };

  // Throws unless the tokens can follow `kept` others.
  void require_room_for(std::span<const int32_t> tokens, size_t kept) const;
  // Takes the cache back to at most this many tokens.
  void forget_after(size_t count);
  Chunk next_chunk(size_t start);
  bool ends_in_stop(std::span<const int32_t> extra_stops) const;
  const Digest& model_digest();

  std::shared_ptr<const Model> model_;
  LanguageInterface interface_;
  KvCache cache_;
  Embedders embedders_;
  std::optional<SignatureStep> decode_;
  std::deque<SignatureStep> prefills_;  // The shortest first.
  size_t logits_output_ = 0;
  Sampler sampler_;
  std::optional<Digest> model_digest_;

  std::vector<int32_t> tokens_;  // Its memory is reserved, so that generating allocates nothing.
  size_t cached_count_ = 0;
  bool has_logits_ = false;  // Whether the decode signature holds those of the last cached token.
};

}  // namespace keel::core
