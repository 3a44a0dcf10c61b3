// The transforms of Winograd's F(m x m, 3 x 3), for m of 2 or 4. It makes a tile of m x m outputs
// from (m + 2)^2 products for each pair of channels, one at each "position" of a patch.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "src/kernels/f32/layer.h"

namespace keel::core::f32 {

// A matrix for each position, with a row for each tile of a block.
template <typename T>
struct PositionMatrices {
  T* data;
  int64_t row_stride;
  int64_t position_stride;
};

// An odd number of cache lines between positions keeps them out of each other's cache sets.
template <typename T>
int64_t odd_lines(int64_t floats) {
  constexpr int64_t kLineFloats = kAlignment / sizeof(T);
  return (ceil_div(floats, kLineFloats) | 1) * kLineFloats;
}

// Fetching a matrix of weights takes about as long as multiplying this many rows by it.
inline constexpr int64_t kRowsPerFetch = 6;
// So a block of tiles has at least this many, whatever the cache.
inline constexpr int64_t kFewestBlockTiles = 24;
// The output transform magnifies the errors of the GEMMs' sums, so in float16 those are shorter.
inline constexpr int64_t kLongestFloat16Pass = 64;
// Larger filters come from main memory on each run, and cost more room than they save time.
inline constexpr int64_t kMostPackedFloats = 3 << 20;

// Of the GEMM at one position.
template <typename T>
gemm::Config position_config(const KernelRequest& node, gemm::RhsFormat format, int64_t m) {
  format.type = kGemmTypeOf<T>;
  gemm::Config config(node, format, m);
  if constexpr (std::is_same_v<T, Half>) {
    config.blocking.kc = std::min(config.blocking.kc, kLongestFloat16Pass);
  }
  return config;
}

template <typename T>
struct WinogradCall {
  const ConvGeometry& g;
  const LayerCall<T>& call;
  const float* filter;  // As the model has it.
};

template <typename T>
struct WinogradBlock : WinogradCall<T> {
  int64_t tiles_across;
  int64_t first_tile;
  PositionMatrices<T> patches;
  PositionMatrices<T> products;
};

template <typename T>
struct WinogradTransforms {
  // From a packed panel of `count` floats for each tap to the same panel of each position's B.
  // It works element by element, and so for any layout. There are at least a vector's floats.
  void (*filter)(const T* taps, int64_t count, T* to, int64_t position_stride);
  // From the image to `patches`, and from `products` to the output. `tiles` count within the block.
  void (*input)(const WinogradBlock<T>&, IndexRange tiles);
  void (*output)(const WinogradBlock<T>&, IndexRange tiles);
};

template <typename T>
WinogradTransforms<T> winograd_transforms(int64_t tile_size);

}  // namespace keel::core::f32
