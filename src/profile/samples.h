#pragma once

#include <cstddef>
#include <limits>
#include <random>
#include <vector>

namespace keel::core {

// Percentiles interpolate between samples, as numpy's do.
struct SampleStatistics {
  double min = 0;
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;
  double max = 0;
  double mean = 0;
  double stddev = 0;
};

// Any number of values in bounded memory. Past kMostKept, percentiles are those of a reservoir
// sample; the other statistics stay exact.
class Samples {
 public:
  static constexpr size_t kMostKept = 1000;

  // After this, one call of add() cannot fail.
  void reserve_one();
  void add(double value);

  size_t count() const { return count_; }
  double sum() const { return sum_; }
  // There must be a value.
  SampleStatistics statistics() const;

 private:
  std::vector<float> kept_;
  std::minstd_rand random_;  // NOLINT(bugprone-random-generator-seed): any sequence serves.
  size_t count_ = 0;
  double sum_ = 0;
  double sum_of_squares_ = 0;
  float min_ = std::numeric_limits<float>::infinity();
  float max_ = -std::numeric_limits<float>::infinity();
};

}  // namespace keel::core
