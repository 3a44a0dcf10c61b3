// The vector code of winograd_convolution.h.
#pragma once

#include <cstdint>
#include <span>

#include "src/kernels/gemm/gemm.h"

namespace keel::core::quantized {

inline constexpr int64_t kTileSide = 4;  // In pixels of the output.
inline constexpr int64_t kWindowSide = kTileSide + 2;
inline constexpr int64_t kPositions = kWindowSide * kWindowSide;

// The first pixel of a tile.
struct TilePlace {
  int64_t image;
  int64_t y;
  int64_t x;
};

// Some tiles that are transformed together, and then meet each panel of the weights.
struct TileBlock {
  const gemm::Gemm& gemm;            // The convolution, whose B is the transformed weights.
  std::span<const TilePlace> tiles;  // At most kPositions.
  int64_t channels;                  // Of the input.
  // For each tile and position: the channels, padded to a multiple of `panel_columns`,
  int16_t* inputs;
  int32_t* sums;  // and the columns of one panel.
};

struct TileRoutines {
  // A panel has pairs of input channels for each position, with those of all its columns side by
  // side. The last one is half as wide if that is enough.
  int64_t panel_columns;
  int64_t strip_tiles;  // So many are multiplied at once.
  void (*transform_inputs)(const TileBlock&);
  // Writes the tiles' results in the panel that starts at `column`.
  void (*multiply_panel)(const TileBlock&, int64_t column);
};

// Null unless this CPU multiplies int16 at least half as fast as bytes.
const TileRoutines* tile_routines();

}  // namespace keel::core::quantized
