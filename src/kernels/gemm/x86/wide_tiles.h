// When x86's integer microkernels take several panels at once. The parameter `tile` forbids it.
#pragma once

#include "src/kernels/gemm/gemm.h"

namespace keel::core::gemm {

inline bool allows_wide_tiles(const Config& config) {
  const int64_t vectors = config.blocking.tile_vectors;
  return vectors == 0 || vectors >= 4;
}

// For a lone row, which takes as long as its weights take to arrive.
inline bool reads_many_streams(const Config& config) {
  return config.blocking.prefers_many_streams && allows_wide_tiles(config);
}

}  // namespace keel::core::gemm
