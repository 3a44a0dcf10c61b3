#include "src/fallback/agreement.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "src/fallback/outcome.h"
#include "subgraph_builder/graph/narrow_float.h"

namespace keel::core {
namespace {

template <typename T>
std::span<const T> elements(const keel_tensor& tensor) {
  return {static_cast<const T*>(tensor.data), tensor.bytes / sizeof(T)};
}

template <typename T, typename Via = T>
std::vector<double> widen(const keel_tensor& tensor) {
  std::vector<double> numbers;
  for (const T element : elements<T>(tensor)) numbers.push_back(static_cast<Via>(element));
  return numbers;
}

// Empty for a tensor that has no room for rounding, such as one of indices.
std::vector<double> inexact_numbers(const keel_tensor& tensor, bool is_quantized) {
  switch (tensor.type) {
    case KEEL_FLOAT16: return widen<Float16, float>(tensor);
    case KEEL_BFLOAT16: return widen<BFloat16, float>(tensor);
    case KEEL_FLOAT32:
    case KEEL_COMPLEX64: return widen<float>(tensor);
    case KEEL_FLOAT64:
    case KEEL_COMPLEX128: return widen<double>(tensor);
    default: break;
  }
  if (is_quantized && tensor.type == KEEL_INT8) return widen<int8_t>(tensor);
  if (is_quantized && tensor.type == KEEL_UINT8) return widen<uint8_t>(tensor);
  if (is_quantized && tensor.type == KEEL_INT16) return widen<int16_t>(tensor);
  return {};
}

// The size against which the error of a number near zero is measured. It is not simply the
// largest, since one huge mask value would then excuse any error.
double typical_magnitude(std::vector<double> numbers) {
  std::erase_if(numbers, [](double number) { return !std::isfinite(number); });
  if (numbers.empty()) return 0;
  for (double& number : numbers) number = std::abs(number);
  const auto median = numbers.begin() + (std::ssize(numbers) - 1) / 2;
  std::ranges::nth_element(numbers, median);
  return std::min(std::ranges::max(numbers), std::max(*median, 1.0));
}

bool are_identical(const keel_tensor& a, const keel_tensor& b) {
  if (a.type != KEEL_STRING) return a.bytes == 0 || std::memcmp(a.data, b.data, a.bytes) == 0;
  const auto text = [](keel_string string) { return std::string_view(string.data, string.size); };
  return std::ranges::equal(elements<keel_string>(a), elements<keel_string>(b), {}, text, text);
}

std::string describe(const keel_tensor& tensor) {
  std::string text = concat(keel_type_name(tensor.type), "[");
  for (size_t i = 0; i < tensor.rank; ++i) text += concat(i == 0 ? "" : ",", tensor.shape[i]);
  return text + "]";
}

// Empty if there is none.
std::string find_difference(const keel_tensor& cpu, const keel_tensor& other, bool is_quantized,
                            double tolerance) {
  if (!have_same_layout(cpu, other)) return concat("is ", describe(other), ", not ", describe(cpu));
  if (are_identical(cpu, other)) return {};
  const std::vector<double> expected = inexact_numbers(cpu, is_quantized);
  const std::vector<double> actual = inexact_numbers(other, is_quantized);
  if (expected.empty()) return "differs from the CPU's";
  const double steps = std::ldexp(tolerance, static_cast<int>(keel_type_bits(cpu.type)));
  const double typical = typical_magnitude(expected);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (expected[i] == actual[i] || (std::isnan(expected[i]) && std::isnan(actual[i]))) continue;
    const double allowed =
        is_quantized ? std::max(steps, 1.0) : tolerance * (std::abs(expected[i]) + typical);
    if (std::isfinite(expected[i]) && std::abs(expected[i] - actual[i]) <= allowed) continue;
    return concat("has ", actual[i], " at element ", i, ", where the CPU has ", expected[i]);
  }
  return {};
}

}  // namespace

void require_agreement(const Runner& cpu, const Tensors& outputs, double tolerance) {
  for (size_t i = 0; i < outputs.views().size(); ++i) {
    const keel_tensor_info info = cpu.ports().info(Ports::Side::kOutput, i);
    const bool is_quantized =
        info.scale_count != 0 &&
        (info.type == KEEL_INT8 || info.type == KEEL_UINT8 || info.type == KEEL_INT16);
    const std::string difference =
        find_difference(cpu.output(i), outputs.views()[i], is_quantized, tolerance);
    if (!difference.empty()) {
      throw Rejection(KEEL_FAILURE_WRONG_OUTPUT, concat("output ", i, " ", difference));
    }
  }
}

}  // namespace keel::core
