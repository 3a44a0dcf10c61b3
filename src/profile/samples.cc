#include "src/profile/samples.h"

#include <algorithm>
#include <cmath>

namespace keel::core {

void Samples::reserve_one() {
  if (kept_.size() == kept_.capacity()) kept_.reserve(std::min(2 * kept_.size() + 1, kMostKept));
}

void Samples::add(double value) {
  const auto rounded = static_cast<float>(value);
  if (kept_.size() < kMostKept) {
    kept_.push_back(rounded);
  } else if (const size_t position = random_() % (count_ + 1); position < kMostKept) {
    kept_[position] = rounded;
  }
  ++count_;
  sum_ += value;
  sum_of_squares_ += value * value;
  min_ = std::min(min_, rounded);
  max_ = std::max(max_, rounded);
}

SampleStatistics Samples::statistics() const {
  std::vector<double> sorted(kept_.begin(), kept_.end());
  std::ranges::sort(sorted);
  const size_t last = sorted.size() - 1;
  const auto percentile = [&](double share) {
    const double position = share * last;
    const auto below = static_cast<size_t>(position);
    return std::lerp(sorted[below], sorted[std::min(below + 1, last)], position - below);
  };
  const double mean = sum_ / count_;
  const double squares = std::max(sum_of_squares_ - mean * sum_, 0.0);
  return {.min = min_,
          .p50 = percentile(0.5),
          .p90 = percentile(0.9),
          .p99 = percentile(0.99),
          .max = max_,
          .mean = mean,
          .stddev = std::sqrt(squares / std::max<size_t>(count_ - 1, 1))};
}

}  // namespace keel::core
