#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "keel/keel.h"

namespace keel::core {

class LayerPrecisions;

// The name of every off switch. docs/internals/optimizations.md says what each one does.
std::span<const char* const> optimization_names();

// Which optimizations a runner uses.
class Optimizations {
 public:
  Optimizations() = default;
  // `disabled` has comma-separated names. Throws for one that is unknown.
  Optimizations(keel_kernels kernels, std::string_view disabled,
                keel_precision precision = KEEL_PRECISION_FULL);

  keel_kernels kernels() const { return kernels_; }
  keel_precision precision() const { return precision_; }
  // Null unless the precision is KEEL_PRECISION_TUNED.
  const LayerPrecisions* layer_precisions() const { return layer_precisions_.get(); }
  void use_layer_precisions(std::shared_ptr<const LayerPrecisions> layers) {
    precision_ = KEEL_PRECISION_TUNED;
    layer_precisions_ = std::move(layers);
  }
  // Always false with reference kernels.
  bool enabled(std::string_view name) const {
    return kernels_ != KEEL_KERNELS_REFERENCE && (disabled_.empty() || !is_disabled(name));
  }

 private:
  bool is_disabled(std::string_view name) const;

  keel_kernels kernels_ = KEEL_KERNELS_AUTO;
  keel_precision precision_ = KEEL_PRECISION_FULL;
  std::vector<std::string_view> disabled_;
  std::shared_ptr<const LayerPrecisions> layer_precisions_;
};

}  // namespace keel::core
