#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "src/generate/embedder.h"
#include "src/generate/interface.h"
#include "src/generate/kv_cache.h"

namespace keel::core {

// Each is there if the model takes what it gives.
struct Embedders {
  std::optional<Embedder> tokens;
  std::optional<Embedder> layers;
};

// Runs one signature of a language model on the cache, and fills its other inputs.
class SignatureStep {
 public:
  // It borrows the interface.
  SignatureStep(const std::shared_ptr<const Model>& model, const Runner::Shared& shared,
                const keel_runner_options& options, const LanguageInterface& language,
                const StepInterface& interface);

  size_t length() const { return interface_.length; }
  const Runner& runner() const { return runner_; }

  // Binds the cache and plans for so many tokens, unless that has been done.
  void prepare(const KvCache& cache, size_t token_count);
  // Reads tokens, which may be fewer than its length, at the positions from `start`. The cache must
  // have room for the whole length there.
  void run(std::span<const int32_t> tokens, size_t start, Embedders& embedders,
           const keel_run_options& options);

 private:
  void bind(const KvCache& cache);
  // Tells the runner how many tokens to compute for so many real ones, and returns that.
  size_t limit_tokens(size_t token_count);

  const StepInterface& interface_;
  std::unique_ptr<SourceGraph> graph_;  // Null for the model's own.
  std::vector<TokenInput> token_inputs_;
  std::vector<SparsePages> masks_;  // By input. The rows of padding are seldom written.
  Runner runner_;
  std::vector<size_t> ports_;  // The runner's index for each input of the interface.
  std::vector<size_t> planned_counts_;
};

}  // namespace keel::core
