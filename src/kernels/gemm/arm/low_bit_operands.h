// The operands of Arm's microkernels for dynamic int4 and int2, and the last
// step to their results. All of it is Armv8.0. gemm/low_bit.h describes what a
// panel holds besides its weights.
//
// A byte holds weights of the same k for two or four columns, in fields of
// which only the highest is signed. Its product with an input is then the sum
// of the fields' products, each at its place value. So the highest field needs
// no unpacking, and each other needs one mask: a field's sum is the sum with
// the bits up to its own, less that with the bits below. For int4 that makes
// three instructions for two vectors of products, where unpacking both nibbles
// makes four.
//
// Four such columns of bytes make a quad: field f of its byte column i is
// column 4 f + i. Each step of a panel has one quad after another.
#pragma once
#if defined(__aarch64__)

#include <cstddef>
#include <cstdint>

#include "src/kernels/gemm/low_bit.h"

namespace keel::core::gemm::arm::low_bit {

inline constexpr int kColumns = 32;  // Of a panel.
inline constexpr int kMostRows = 8;  // Of a tile.
inline constexpr int kVectorBytes = 16;
inline constexpr int kQuadBytes = 4 * kLowBitStep;

constexpr bool has_short_runs(Scaling scaling) { return scaling >= Scaling::kHalfSteps; }

// Next to this number floats are 1 apart. The sums of short runs start from its
// bits, so that they are floats already, and the subtraction that parts two
// fields converts them too.
inline constexpr float kFloatOrigin = 0x1.8p23F;

// How the bytes of one step of a quad lie.
enum class WeightOrder : uint8_t {
  kFours,   // Eight vectors, each with four of K for every byte column.
  kEights,  // Four vectors with eight of K for two byte columns, then four for
            // the other two.
};

// How the bytes of a group of rows lie. Each run of a group begins with a
// header of vectors, in which a lane is for the same row as that of the sums:
// where the sums of each field but the highest start, and with kLhsBlocks the
// scales.
enum class RowOrder : uint8_t {
  kPlain,
  kPairs,       // Two rows take turns with eight bytes.
  kAfterZeros,  // One row takes turns with zeros.
};

constexpr int group_rows(RowOrder order) { return order == RowOrder::kPairs ? 2 : 1; }
constexpr int64_t group_step_bytes(RowOrder order) {
  return order == RowOrder::kPlain ? kLowBitStep : 2 * kLowBitStep;
}
constexpr int64_t header_bytes(int64_t bits, Scaling scaling) {
  return (8 / bits - (scaling == Scaling::kLhsBlocks ? 0 : 1)) * kVectorBytes;
}

// The sum of a block's products of whole bytes must fit an int32.
template <int kBits>
bool accepts(const RhsFormat& b) {
  return has_low_bit_steps(b, kBits, 1 << 16);
}

template <int kBits, WeightOrder kOrder>
void pack_panel(const PanelSource& source, std::byte* panel, int32_t* terms);

template <int kBits, WeightOrder kOrder>
void unpack_column(const Config& config, const std::byte* matrix, int64_t column, int8_t* weights);

template <RowOrder kOrder>
int64_t row_bytes(const Config& config);

template <int kBits, RowOrder kOrder>
void pack_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed);

// The sums over all runs, for some rows and a panel. With Scaling::kNone they
// are the bits of int32.
using Totals = float[kMostRows][kColumns];

// Makes C of the totals of some of the block's `rows`, and spoils them.
void finish(const Gemm& gemm, const Block& block, const LowBitLayout& layout, IndexRange rows,
            int64_t column, Totals& totals);

}  // namespace keel::core::gemm::arm::low_bit
#endif
