#include "src/runtime/precision/channel_statistics.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/tuning/precision_record.h"

namespace keel::core {

void ChannelStatistics::add(const Value& input) {
  if (input.type != DType::kFloat32 || input.data == nullptr) return;
  const float* next = input.as<float>();
  for (int64_t row = 0; row < input.elements() / std::ssize(power_sums_); ++row, ++rows_) {
    for (std::array<double, 4>& sums : power_sums_) {
      const double x = *next++;
      double power = 1;
      for (double& sum : sums) sum += power *= x;
    }
  }
}

// What a channel's factor takes from the input's range it adds to the weights', so the two share
// the excess, as in SmoothQuant. No channel is enlarged: one that was quiet in the samples need not
// be so later.
std::shared_ptr<const ChannelBalance> ChannelStatistics::balance() const {
  // With fewer, the means would fit the samples and nothing else.
  constexpr int64_t kFewestRows = 16;
  if (rows_ < kFewestRows) return nullptr;
  ChannelBalance balance;
  // The root of the fourth moment, which is between the standard deviation and the peak.
  std::vector<double> spreads;
  for (std::array<double, 4> moments : power_sums_) {
    for (double& moment : moments) moment /= static_cast<double>(rows_);
    const double mean = moments[0];
    const double fourth =
        moments[3] - mean * (4 * moments[2] - mean * (6 * moments[1] - 3 * mean * mean));
    balance.offsets.push_back(round_for_record(static_cast<float>(mean)));
    if (!std::isfinite(fourth) || !std::isfinite(balance.offsets.back())) return nullptr;
    spreads.push_back(std::pow(std::max(fourth, 0.0), 0.25));
  }
  std::vector<double> sorted = spreads;
  std::ranges::sort(sorted);
  const double usual = sorted[sorted.size() / 2];
  for (const double spread : spreads) {
    constexpr double kLeastFactor = 1.0 / 64;
    const double factor = usual > 0 && spread > usual ? std::sqrt(usual / spread) : 1;
    balance.factors.push_back(round_for_record(static_cast<float>(std::max(factor, kLeastFactor))));
  }
  return std::make_shared<const ChannelBalance>(std::move(balance));
}

}  // namespace keel::core
