#include "src/tools/report/profile/report.h"

#include <algorithm>

#include "src/tools/common/text.h"

namespace keel::tools {

// A step's work is counted from its shapes. One that reads or computes only a part of its tensors
// would seem to beat the machine.
Rates ProfileReport::rates(const Work& work, double ms) const {
  if (ms <= 0) return {};
  constexpr double kMostGopsOfAnyCore = 20'000;
  constexpr double kMostGbpsOfAnyCore = 512;
  constexpr double kMostSavedByWinograd = 4;
  constexpr double kMostGainedByNearerCache = 16;
  Rates rates{.gflops = work.flops / ms * 1e-6, .gbps = work.bytes / ms * 1e-6};
  if (*rates.gflops > kMostGopsOfAnyCore * threads) rates.gflops.reset();
  if (*rates.gbps > kMostGbpsOfAnyCore * threads) rates.gbps.reset();
  if (!roofline) return rates;
  if (roofline->compute_ms(work) > kMostSavedByWinograd * ms) rates.gflops.reset();
  if (roofline->memory_ms(work) > kMostGainedByNearerCache * ms) rates.gbps.reset();
  if (roofline->least_ms(work) <= ms) rates.roofline_share = roofline->least_ms(work) / ms;
  return rates;
}

const OperatorReport* ProfileReport::main_operator(const StepReport& step) const {
  if (step.operators.empty()) return nullptr;
  return &operators[std::ranges::max(step.operators, {},
                                     [&](size_t position) { return operators[position].ms; })];
}

std::vector<std::string> ProfileReport::warnings() const {
  if (!was_busy) return {};
  return {fmt::format(
      "The machine was busy: the runs spent {} of their time waiting for a CPU, and took {} on "
      "average. The steps' times leave that waiting out, but are rough{}. Measure again when the "
      "machine is quiet.",
      format_percent(waiting_share), format_duration(latency_ms.mean),
      threads > 1 ? ", and still count waiting for the other threads" : "")};
}

}  // namespace keel::tools
