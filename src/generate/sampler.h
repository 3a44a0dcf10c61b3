#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "keel/generate.h"

namespace keel::core {

// These throw if a logit is NaN, or if the largest is not finite. Ties go to the lowest id.
int32_t likeliest_token(std::span<const float> logits);
float log_probability(std::span<const float> logits, int32_t token);

// Chooses a token as keel_generation_options describes. It allocates only when it is made.
class Sampler {
 public:
  explicit Sampler(size_t vocabulary_size) { candidates_.reserve(vocabulary_size); }

  int32_t choose(std::span<const float> logits, const keel_generation_options& options,
                 size_t position);

 private:
  struct Candidate {
    float weight;  // In proportion to its probability.
    int32_t token;
  };

  // Each leaves the likeliest first.
  void keep_top_k(size_t count);
  void keep_top_p(double share);
  double total_weight() const;

  std::vector<Candidate> candidates_;
};

}  // namespace keel::core
