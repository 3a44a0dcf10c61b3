#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "src/runtime/runner.h"

namespace keel::core {

// A model of its own that looks up the embeddings of tokens, one token at a time.
class Embedder {
 public:
  // Throws unless the model has a signature from one token to one tensor.
  Embedder(const std::shared_ptr<const Model>& model, const Runner::Shared& shared,
           const keel_runner_options& options);

  const Model& model() const { return runner_.model(); }
  // `row` is the token's part of a tensor like `target`. Throws unless the embedding fits it.
  void embed(int32_t token, const Value& target, std::span<std::byte> row);

 private:
  Runner runner_;
};

}  // namespace keel::core
