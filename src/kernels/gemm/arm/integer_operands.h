// How the operands of Arm's 8-bit microkernels lie in memory. Each multiplies bytes of one
// signedness, which its `origin` names as Microkernel::lhs_origin does: 128 for int8, 0 for uint8.
//
// An int16 row of A becomes two rows of int8: its low bytes less 128, and its high bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "src/kernels/gemm/microkernel.h"

namespace keel::core::gemm::arm {

inline constexpr int64_t kTileRows = 4;
// The last panel is half as wide if that holds its columns.
inline constexpr int64_t kPanelColumns = 16;

// A panel begins with this. Its weights follow, those of all columns side by side for each step.
struct PanelHeader {
  // The least and the greatest sum of products that any row can give with each column.
  int32_t lowest[kPanelColumns];
  int32_t highest[kPanelColumns];
};

int64_t panel_bytes(const Config& config);

// Each column has `kStep` weights in a row: 1, 4 or 8.
template <int kStep>
void pack_panel(const PanelSource& source, std::byte* panel, int32_t* terms);

// For weights that were packed as int8.
template <int kStep>
void unpack_column(const Config& config, const std::byte* matrix, int64_t column, int8_t* weights) {
  const int64_t first = column / kPanelColumns * kPanelColumns;
  const int64_t count = config.b.n - first > kPanelColumns / 2 ? kPanelColumns : kPanelColumns / 2;
  deinterleave<kStep>(matrix + column / kPanelColumns * config.panel_bytes + sizeof(PanelHeader),
                      count, column - first, config.b.k, weights);
}

// Rows of bytes that lie a stride apart. Each consists of segments of one length.
struct ByteRows {
  const uint8_t* data;
  int64_t stride;
  int64_t count;
  std::span<const int64_t> segments;
  int64_t length;
};

// How many rows of bytes a row of A makes.
constexpr int64_t byte_rows_per_row(GemmType type) {
  return type == GemmType::kInt16 || type == GemmType::kDynamicInt16 ? 2 : 1;
}

// Of one row of A, once it is gathered. It leaves room to write a vector past the last byte.
int64_t gathered_row_bytes(const Config& config);

// What turns the bytes of A into the microkernel's, by exclusive or.
inline uint8_t flip_of(const Gemm& gemm) {
  return gemm.a.encodings->flip ^ *gemm.config.microkernel->lhs_origin;
}

// A with the longest lines that its rows make. Images of a single row are one line together.
inline Lhs in_long_lines(const Lhs& a) {
  if (!has_row_images(a)) return a;
  return {.data = a.data, .stride = a.image_stride, .k = a.k, .segments = a.segments};
}

// The rows of the cursor's line, where they are in A.
inline ByteRows rows_of_line(const Lhs& a, const LineCursor& line) {
  return {line.data<uint8_t>(), a.stride, line.count(), a.segments, a.k};
}

// `count` rows of A as gather_rows leaves them at `data`.
inline ByteRows gathered_rows(const Config& config, const std::byte* data, int64_t count) {
  const int64_t parts = byte_rows_per_row(config.b.type);
  return {reinterpret_cast<const uint8_t*>(data), config.lhs_row_bytes / parts, count * parts,
          kOneSegment, config.b.k};
}

// Copies rows of A as the microkernel's bytes, with their segments joined.
void gather_rows(const Gemm& gemm, IndexRange rows, std::byte* data);

// Packs each two rows into the place of two gathered ones, with eight bytes of either in turn, as
// matrix instructions read them. An odd last row is paired with itself. Several segments must be
// multiples of eight long.
void interleave_pairs(const ByteRows& rows, uint8_t flip, std::byte* data, int64_t row_bytes);

}  // namespace keel::core::gemm::arm
