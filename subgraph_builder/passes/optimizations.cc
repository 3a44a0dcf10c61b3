#include "subgraph_builder/passes/optimizations.h"

#include <algorithm>
#include <string>

#include "base/error.h"

namespace keel::core {
namespace {

// clang-format off
constexpr const char* kNames[] = {
    "activation-fusion",
    "attention",
    "byte-tables",
    "cache-layout",
    "common-subexpressions",
    "constant-folding",
    "constant-products",
    "custom-attention",
    "dead-code",
    "declared-precision",
    "dilation-fusion",
    "elementwise-fusion",
    "f16-layers",
    "f32-chains",
    "f32-epilogues",
    "f32-functions",
    "f32-joins",
    "f32-layers",
    "f32-matmul",
    "float-depthwise",
    "in-place",
    "jit",
    "joined-slices",
    "late-resize",
    "masked-keys",
    "moments",
    "narrow-copies",
    "padded-positions",
    "padding-fusion",
    "partial-prefill",
    "precision-timing",
    "prepacking",
    "product-batching",
    "quantized-add",
    "quantized-blocks",
    "quantized-depthwise",
    "quantized-gemm",
    "quantized-regions",
    "quantized-resampling",
    "regrouping",
    "rms-norm",
    "rotary-embedding",
    "shared-quantization",
    "simd",
    "sparse-weights",
    "subpixel-convolutions",
    "table-slices",
    "tied-embeddings",
    "transpose-bias",
    "transpose-sinking",
    "transposes",
    "tuning-records",
    "unread-rows",
    "views",
    "volume-convolutions",
    "weight-quantization",
    "winograd",
    "xnnpack",
    "xnnpack-pieces",
    "xnnpack-pixels",
    "xnnpack-rows",
    "xnnpack-subgraphs",
};
// clang-format on

const char* const* find_name(std::string_view name) {
  return std::find(std::begin(kNames), std::end(kNames), name);
}

[[noreturn]] void reject(std::string_view name) {
  std::string known;
  for (const char* each : kNames) known += concat(known.empty() ? "" : ", ", each);
  fail(KEEL_INVALID_ARGUMENT, "there is no optimization ", Quoted{name}, "; there are: ", known);
}

}  // namespace

std::span<const char* const> optimization_names() { return kNames; }

Optimizations::Optimizations(keel_kernels kernels, std::string_view disabled,
                             keel_precision precision)
    : kernels_(kernels), precision_(precision) {
  while (!disabled.empty()) {
    std::string_view name = disabled.substr(0, disabled.find(','));
    disabled.remove_prefix(std::min(name.size() + 1, disabled.size()));
    while (name.starts_with(' ')) name.remove_prefix(1);
    while (name.ends_with(' ')) name.remove_suffix(1);
    if (name.empty()) continue;
    if (find_name(name) == std::end(kNames)) reject(name);
    disabled_.emplace_back(*find_name(name));
  }
}

bool Optimizations::is_disabled(std::string_view name) const {
  // A misspelt name would be a switch that does nothing.
  if (find_name(name) == std::end(kNames)) fail(KEEL_INTERNAL_ERROR, "no switch is called ", name);
  return std::find(disabled_.begin(), disabled_.end(), name) != disabled_.end();
}

}  // namespace keel::core
