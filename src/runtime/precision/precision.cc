#include "src/runtime/precision/precision.h"

#include <string_view>
#include <utility>

#include "src/tuning/precision_record.h"

namespace keel::core {
namespace {

// The converter writes the types that a model may be computed in, "acc", and the type of its sums,
// as in "fp16bf16accfp32". LiteRT computes in float16 only if both parts allow that.
bool allows_float16(std::string_view support) {
  bool has_float16 = false;
  for (; support.starts_with("fp16") || support.starts_with("bf16"); support.remove_prefix(4)) {
    has_float16 = has_float16 || support.starts_with("fp16");
  }
  return has_float16 && support == "accfp16";
}

// Of entries with one name, the last counts, as in LiteRT.
keel_precision declared_precision(const ModelDescription& model) {
  std::string_view support;
  for (const auto& [name, content] : model.metadata()) {
    if (std::string_view(name) != "reduced_precision_support") continue;
    support = {reinterpret_cast<const char*>(content.data()), content.size()};
  }
  return allows_float16(support) ? KEEL_PRECISION_FLOAT16 : KEEL_PRECISION_FULL;
}

bool has_features(const Target& target, keel_precision precision) {
  switch (precision) {
    case KEEL_PRECISION_FLOAT16: return target.has(Feature::kNeonFp16);
    case KEEL_PRECISION_BFLOAT16:
      return target.has(Feature::kAvx512Bf16) || target.has(Feature::kNeonBf16);
    default: return true;
  }
}

// Null if none is stored.
std::shared_ptr<const LayerPrecisions> stored_precisions(const Model& model, const char* key) {
  const Signature* signature = model.description().find_signature(key);
  const auto path = precision_record_path(model, signature != nullptr ? signature->subgraph : 0);
  return path ? read_precision_record(*path, model.description()) : nullptr;
}

}  // namespace

bool has_instructions(const Target& target, keel_precision precision) {
  return has_features(target, precision) && has_features(host_target(), precision);
}

std::optional<std::string> precision_record_path(const Model& model, int32_t subgraph) {
  const std::optional<std::string>& folder = model.cache_folder();
  if (!folder) return std::nullopt;
  return precision_record_path(*folder, model.sources().content_digest(), subgraph);
}

Optimizations choose_optimizations(const keel_runner_options& options, const Model& model,
                                   const Target& target) {
  const std::string_view disabled =
      options.disabled_optimizations != nullptr ? options.disabled_optimizations : "";
  Optimizations in_full(options.kernels, disabled);
  if (options.kernels == KEEL_KERNELS_REFERENCE) return in_full;
  if (options.precision == KEEL_PRECISION_TUNED) {
    if (auto layers = stored_precisions(model, options.signature))
      in_full.use_layer_precisions(std::move(layers));
    return in_full;
  }
  const bool follows_model =
      options.precision == KEEL_PRECISION_FULL && in_full.enabled("declared-precision");
  const keel_precision wanted =
      follows_model ? declared_precision(model.description()) : options.precision;
  return has_instructions(target, wanted) ? Optimizations(options.kernels, disabled, wanted)
                                          : in_full;
}

}  // namespace keel::core
