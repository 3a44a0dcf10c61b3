// How the rows of A lie for x86's microkernels for dynamic int4 and int2. The rows of a tile take
// turns with one step of K each, so that one pointer serves them all.
#pragma once
#if defined(__x86_64__)

#include <cstdint>

#include "src/kernels/gemm/low_bit.h"
#include "src/kernels/gemm/x86/wide_tiles.h"

namespace keel::core::gemm::x86::low_bit {

struct RowStep {
  // With the row's zero point, in kFieldOrder.
  int8_t inputs[kLowBitStep];
  // In the first step of a run: where its sum starts. That takes off what the weights gain by being
  // unsigned.
  int32_t start;
};

// Of a row of the block. Its next step lies `tile_rows` further on.
inline RowStep* first_step(const PackedLhs& packed, int64_t row, int64_t tile_rows) {
  const int64_t in_tile = row % tile_rows;
  return reinterpret_cast<RowStep*>(packed.data + (row - in_tile) * packed.stride) + in_tile;
}

int64_t row_bytes(const Config& config);

// It needs AVX2.
void pack_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed);

}  // namespace keel::core::gemm::x86::low_bit
#endif
