#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "keel/keel.h"

namespace keel::core {

// The name of every off switch. docs/optimizations.md says what each one does.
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
  // Always false with reference kernels.
  bool enabled(std::string_view name) const {
    return kernels_ != KEEL_KERNELS_REFERENCE && (disabled_.empty() || !is_disabled(name));
  }

 private:
  bool is_disabled(std::string_view name) const;

  keel_kernels kernels_ = KEEL_KERNELS_AUTO;
  keel_precision precision_ = KEEL_PRECISION_FULL;
  std::vector<std::string_view> disabled_;
};

}  // namespace keel::core
