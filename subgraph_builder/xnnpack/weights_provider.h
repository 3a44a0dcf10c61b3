#pragma once

#include <xnnpack.h>

#include <exception>
#include <vector>

#include "weights/weight_cache.h"

namespace keel::core {

// Serves XNNPACK's requests for packed weights from a WeightCache. XNNPACK's own keys are pointers
// and a weak seed, which do not identify the packed bytes, so the key of the node that is being
// created is given beforehand. An "offset" is an address, since entries never move.
class WeightsProvider {
 public:
  explicit WeightsProvider(WeightCache& cache);
  WeightsProvider(const WeightsProvider&) = delete;
  WeightsProvider& operator=(const WeightsProvider&) = delete;

  xnn_weights_cache_t handle() { return &provider_; }
  void set_key(const Digest& key) { key_ = key; }
  // Exceptions cannot pass through XNNPACK, which also ignores a failed insertion.
  void rethrow_failure() const;

 private:
  template <typename Result, typename Body>
  static Result guarded(void* context, Result on_failure, Body body) noexcept;
  size_t keep(Weights weights);

  WeightCache& cache_;
  xnn_weights_cache_provider provider_;
  Digest key_;
  Buffer reserved_;
  std::vector<Weights> in_use_;
  std::exception_ptr failure_;
};

}  // namespace keel::core
