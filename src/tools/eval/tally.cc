#include "src/tools/eval/tally.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"

namespace keel::tools {
namespace {

constexpr int kMantissaBits = 30;
constexpr int kBinsAnOctave = 128;

double value_of_bin(int bin) { return std::exp2(static_cast<double>(bin) / kBinsAnOctave); }

}  // namespace

void Bins::add_to_bin(int64_t bin, int64_t amount) {
  int64_t& held = bins_[static_cast<int>(bin)];
  if (__builtin_add_overflow(held, amount, &held)) reject("a sum is too large");
}

void Bins::merge(const Bins& other) {
  for (const auto& [bin, amount] : other.bins_) add_to_bin(bin, amount);
}

// The amounts are text, because many readers of JSON round integers past 2^53.
Json Bins::to_json() const {
  return Json::array(bins_, [](const auto& entry) {
    return Json::object({{"bin", entry.first}, {"amount", std::to_string(entry.second)}});
  });
}

void Bins::read(JsonView stored) {
  for (const JsonView entry : stored.items()) {
    const auto amount = parse_integer(entry["amount"].text());
    if (!amount) reject("an amount is no whole number");
    add_to_bin(entry["bin"].integer(), *amount);
  }
}

void ExactSum::add(double value) {
  if (value == 0 || std::isnan(value)) return;
  int exponent = 0;
  constexpr double kLargest = std::numeric_limits<double>::max();
  const double mantissa = std::frexp(std::clamp(value, -kLargest, kLargest), &exponent);
  add_to_bin(exponent - kMantissaBits, std::llround(std::ldexp(mantissa, kMantissaBits)));
}

double ExactSum::total() const {
  double sum = 0;
  for (const auto& [exponent, amount] : bins_) sum += std::ldexp(amount, exponent);
  return sum;
}

void Histogram::add(double value) {
  add_to_bin(std::lround(std::log2(std::max(value, 1e-9)) * kBinsAnOctave), 1);
}

Statistics Histogram::statistics() const {
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (const auto& [bin, amount] : bins_) {
    count += amount;
    sum += amount * value_of_bin(bin);
    squares += amount * value_of_bin(bin) * value_of_bin(bin);
  }
  if (count <= 0) return {};
  const auto percentile = [&](double share) {
    double seen = 0;
    for (const auto& [bin, amount] : bins_) {
      if ((seen += amount) >= share * count) return value_of_bin(bin);
    }
    return value_of_bin(bins_.rbegin()->first);
  };
  return {
      .min = percentile(0),
      .p50 = percentile(0.5),
      .p90 = percentile(0.9),
      .p99 = percentile(0.99),
      .max = percentile(1),
      .mean = sum / count,
      .stddev = std::sqrt(std::max(squares - sum * sum / count, 0.0) / std::max(count - 1, 1.0))};
}

}  // namespace keel::tools
