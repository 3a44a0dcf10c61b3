#include "src/generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/digest.h"
#include "base/error.h"

namespace keel::core {
namespace {

// Uniform in [0, 1). A digest is the same on every system, which the standard distributions are
// not.
double draw(uint64_t seed, uint64_t position) {
  constexpr int kBits = std::numeric_limits<double>::digits;
  return std::ldexp(static_cast<double>(digest_of(seed, position).low >> (64 - kBits)), -kBits);
}

constexpr auto kLikelier = [](const auto& a, const auto& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
};

}  // namespace

int32_t likeliest_token(std::span<const float> logits) {
  size_t best = 0;
  float largest = -std::numeric_limits<float>::infinity();
  for (size_t i = 0; i < logits.size(); ++i) {
    if (logits[i] <= largest) [[likely]] {
      continue;
    }
    best = i;
    largest = logits[i];
    if (std::isnan(largest)) break;
  }
  if (!std::isfinite(largest)) {
    fail(KEEL_RUN_FAILED, "the model gave token ", best, " a logit of ", largest);
  }
  return static_cast<int32_t>(best);
}

float log_probability(std::span<const float> logits, int32_t token) {
  const float largest = logits[likeliest_token(logits)];
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  return static_cast<float>(double{logits[token]} - largest - std::log(total));
}

double Sampler::total_weight() const {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  return total;
}

void Sampler::keep_top_k(size_t count) {
  const auto end = candidates_.begin() + static_cast<ptrdiff_t>(count);
  std::ranges::partial_sort(candidates_, end, kLikelier);
  candidates_.resize(count);
}

void Sampler::keep_top_p(double share) {
  const double total = total_weight();
  // All that are this light have less than the other share together, so they need no sorting.
  const double negligible = (1 - share) * total / static_cast<double>(candidates_.size());
  std::erase_if(candidates_, [&](const Candidate& each) { return each.weight < negligible / 2; });
  std::ranges::sort(candidates_, kLikelier);
  size_t count = 0;
  for (double kept = 0; count < candidates_.size() && kept < share * total; ++count) {
    kept += candidates_[count].weight;
  }
  candidates_.resize(count);
}

int32_t Sampler::choose(std::span<const float> logits, const keel_generation_options& options,
                        size_t position) {
  const int32_t likeliest = likeliest_token(logits);
  if (options.temperature == 0) return likeliest;
  // Until the top k are known a weight is the logit, which spares the exponentials of the rest.
  candidates_.clear();
  for (size_t i = 0; i < logits.size(); ++i) {
    candidates_.push_back({logits[i], static_cast<int32_t>(i)});
  }
  if (options.top_k != 0 && options.top_k < candidates_.size()) keep_top_k(options.top_k);
  for (Candidate& candidate : candidates_) {
    const double exponent = (double{candidate.weight} - logits[likeliest]) / options.temperature;
    candidate.weight = static_cast<float>(std::exp(exponent));
  }
  if (options.top_p != 0 && options.top_p < 1) keep_top_p(options.top_p);

  double remaining = draw(options.seed, position) * total_weight();
  for (const Candidate& candidate : candidates_) {
    remaining -= candidate.weight;
    if (remaining < 0) return candidate.token;
  }
  return likeliest;  // Rounding left a sliver.
}

}  // namespace keel::core
