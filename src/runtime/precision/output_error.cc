#include "src/runtime/precision/output_error.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>

#include "subgraph_builder/graph/narrow_float.h"

namespace keel::core {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Without its scale, which a ratio does not need. A complex number counts as two.
double number_at(const Value& value, int64_t index) {
  switch (value.type) {
    case DType::kFloat32:
    case DType::kComplex64: return value.as<float>()[index];
    case DType::kFloat64:
    case DType::kComplex128: return value.as<double>()[index];
    case DType::kFloat16: return static_cast<float>(value.as<Float16>()[index]);
    case DType::kBFloat16: return static_cast<float>(value.as<BFloat16>()[index]);
    default:
      return static_cast<double>(load_integer(value.type, value.data, index)) - value.zero_point();
  }
}

bool are_identical(const Value& a, const Value& b) {
  if (a.type != DType::kString)
    return a.bytes() == 0 || std::memcmp(a.data, b.data, a.bytes()) == 0;
  const auto text = [](keel_string string) { return std::string_view(string.data, string.size); };
  const auto strings = [](const Value& value) {
    return std::span(value.as<keel_string>(), static_cast<size_t>(value.elements()));
  };
  return std::ranges::equal(strings(a), strings(b), {}, text, text);
}

double relative_error(const Value& value, const Value& reference) {
  if (value.shape != reference.shape) return kInfinity;
  const bool is_complex = kComplexTypes.contains(value.type);
  if (!is_complex && !kRealTypes.contains(value.type))
    return are_identical(value, reference) ? 0 : kInfinity;
  double differences = 0;
  double squares = 0;
  for (int64_t i = 0, count = value.elements() * (is_complex ? 2 : 1); i < count; ++i) {
    const double got = number_at(value, i);
    const double wanted = number_at(reference, i);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      differences += (got - wanted) * (got - wanted);
      squares += wanted * wanted;
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      return kInfinity;
    }
  }
  return differences == 0 ? 0 : std::sqrt(differences / squares);
}

}  // namespace

ReferenceOutputs::ReferenceOutputs(const Runner& runner) {
  for (size_t i = 0; i < runner.ports().count(Ports::Side::kOutput); ++i) {
    runner.output(i);  // Throws for one that was not computed.
    const Value& output = runner.ports().value(Ports::Side::kOutput, i);
    outputs_.emplace_back(output).copy_from(output);
  }
}

double ReferenceOutputs::error_of(const Runner& runner) const {
  double largest = 0;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Value& output = runner.ports().value(Ports::Side::kOutput, i);
    const double error =
        output.data != nullptr ? relative_error(output, outputs_[i].value()) : kInfinity;
    largest = std::isnan(error) ? kInfinity : std::max(largest, error);
  }
  return largest;
}

}  // namespace keel::core
