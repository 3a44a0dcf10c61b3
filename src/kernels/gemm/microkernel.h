// A microkernel is the part of a GEMM that knows an instruction set: how operands are packed for
// it, and the loops over tiles of C in registers. The driver does the rest. CONTRIBUTING.md shows
// how to add one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "base/platform/target.h"
#include "src/kernels/gemm/gemm.h"

namespace keel::core::gemm {

template <typename... Types>
constexpr uint32_t type_set(Types... types) {
  return ((1U << static_cast<unsigned>(types)) | ...);
}

// Whether each image of A has an encoding of its own.
constexpr bool has_image_encodings(GemmType type) {
  return type == GemmType::kDynamicInt8 || type == GemmType::kDynamicLowBit;
}

// Whether each row of A is an image, as in a fully connected layer with an encoding for each row.
inline bool has_row_images(const Lhs& a) { return a.line_rows == 1 && a.image_lines == 1; }

// The columns of B that make one panel.
struct PanelSource {
  const Config& config;
  const void* data;           // All of B.
  int64_t first;              // The index of the panel's first element.
  int64_t columns;            // Up to nr. The rest of the panel is padding.
  const BlockScales* blocks;  // For kDynamicLowBit.
  // With integers: aligned scratch memory for nr columns of padded K bytes, and kTailPadding. So a
  // run can pack them without allocating.
  std::byte* scratch;

  // Integer columns as int8, one after another in `scratch`: `count` columns of padded K, padded
  // with `padding`.
  std::span<int8_t> int8_columns(int64_t count, int8_t padding) const;
};

// How B is stored for a microkernel: in panels of nr columns, with K padded to a multiple of kr.
struct RhsLayout {
  enum class InPlace : uint8_t { kNever, kRowMajor, kTransposed };

  // Microkernels with the same name, nr and kr share their packed weights.
  const char* name;
  // Null if B is never packed, but read `in_place`.
  int64_t (*panel_bytes)(const Config&);
  // Writes a panel. With integers, it may also set the `terms` of the nr columns, which are zeros:
  // see Microkernel::lhs_origin.
  void (*pack)(const PanelSource&, std::byte* panel, int32_t* terms);
  int64_t k_bytes = 0;  // From one k of a float32 panel to the next. 0 if K cannot be cut there.
  InPlace in_place = InPlace::kNever;  // How a B may lie that is read without packing.
  // Optional, for integers: reads the K weights of a column back from its packed matrix, as int8
  // that count from the middle of their range. With it, a table lookup shares the packed copy.
  void (*unpack)(const Config&, const std::byte* matrix, int64_t column, int8_t* weights) = nullptr;
};

// A block of A's rows, packed into one thread's scratch memory. There is room for a multiple of mr
// rows and kTailPadding, so a microkernel may interleave the rows of a tile.
struct PackedLhs {
  std::byte* data;
  int64_t stride;  // In bytes.
  int64_t count;
  // Each has an entry for each row.
  int32_t* terms;        // For the microkernel's own use,
  std::byte* notes;      // like these, whose entries have Config::lhs_note_bytes.
  int32_t* zero_points;  // For the dynamic types, the driver fills these two.
  float* scales;
};

// How A is packed for a microkernel. All are null for one that reads A in place.
struct LhsLayout {
  int64_t (*row_bytes)(const Config&);
  void (*pack)(const Gemm&, IndexRange rows, const PackedLhs&);
  int64_t (*note_bytes)(const Config&);  // Optional.
};

// The part of C for one call of a microkernel. Its columns begin at a multiple of nr, and end at
// one or with C.
struct Block {
  IndexRange rows;
  IndexRange columns;
  // Where A is packed.
  PackedLhs a;
  // Where it is not: the width of the tiles, and how far ahead of this block's B that of the next
  // one lies, or 0.
  int64_t tile_columns;
  int64_t prefetch_bytes;
};

struct TileShape {
  int64_t rows;
  int64_t columns;
};

struct Microkernel {
  const char* name;
  uint32_t types;  // A type_set of GemmTypes.
  Features needs;
  // A tile is mr x nr, and each of its steps takes kr of K.
  int64_t mr;
  int64_t nr;
  int64_t kr;
  LhsLayout lhs;
  RhsLayout rhs;
  void (*run)(const Gemm&, const Block&);

  // The rest is optional.

  // Whether it can multiply by such a B, and whether it beats the later rows of the table there.
  bool (*accepts)(const RhsFormat&);
  bool (*is_preferred)(const RhsFormat&);
  // Set where it is preferred only up to so many rows. M never decides how a weight is packed, so
  // it is then chosen only if it packs nothing, or has the layout of the choice for any M.
  int64_t max_preferred_m;
  // For a microkernel with tiles of several widths: the one that it uses for so many rows.
  TileShape (*tile_for)(const Config&, int64_t rows);
  // If packed bytes of A keep their zero point, they are the uint8 less this: 0 for uint8, 128 for
  // int8. A column's term is then its sum, and adds (lhs_origin - zero point) times to the result.
  // Otherwise it adds once. Only with the dynamic types is the multiplication left to `run`.
  std::optional<int32_t> lhs_origin;

  bool can_run(const RhsFormat& format) const;
};

using MicrokernelTable = std::vector<const Microkernel*>;

// All that this build has, in order of preference, whatever the CPU.
const MicrokernelTable& microkernels();

// The best of those that both the target and this machine can run. Null if there is none.
const Microkernel* choose_microkernel(const Target& target, const RhsFormat& format, int64_t m);

// Walks some rows of A, in runs of rows that lie a stride apart:
//   for (LineCursor line(a, rows); line.count() > 0; line.advance())
class LineCursor {
 public:
  LineCursor(const Lhs& a, IndexRange rows) : a_(a), rows_(rows.size()) {
    // Small layers are over so soon that divisions count.
    const int64_t line = rows.begin < a.line_rows ? 0 : rows.begin / a.line_rows;
    image_ = line < a.image_lines ? 0 : line / a.image_lines;
    y_ = line - image_ * a.image_lines;
    x_ = rows.begin - line * a.line_rows;
  }

  int64_t count() const { return std::min(rows_ - row_, a_.line_rows - x_); }
  int64_t row() const { return row_; }  // Of the run's first row, from rows.begin.
  int64_t image() const { return image_; }
  template <typename Element>
  const Element* data() const {
    return static_cast<const Element*>(a_.data) + image_ * a_.image_stride + y_ * a_.line_stride +
           x_ * a_.stride;
  }

  void advance() {
    row_ += count();
    x_ = 0;
    if (++y_ == a_.image_lines) {
      y_ = 0;
      ++image_;
    }
  }

 private:
  const Lhs a_;  // A copy, which no store of bytes can alias.
  int64_t rows_;
  int64_t row_ = 0;
  int64_t image_;
  int64_t y_;
  int64_t x_;
};

// Packs `count` int8 columns of length `k`: for each step of kStep along K, those weights of all
// the columns side by side, less `zero_point` if they are widened.
template <typename Packed, int kStep>
void interleave(const int8_t* columns, int64_t count, int64_t k, std::byte* panel,
                int32_t zero_point = 0) {
  auto* out = reinterpret_cast<Packed*>(panel);
  for (int64_t at = 0; at < k; at += kStep) {
#pragma GCC unroll 8
    for (int64_t c = 0; c < count; ++c, out += kStep) {
      const int8_t* from = columns + c * k + at;
      if constexpr (sizeof(Packed) == 1) {
        std::memcpy(out, from, kStep);
      } else {
        for (int i = 0; i < kStep; ++i) out[i] = static_cast<Packed>(from[i] - zero_point);
      }
    }
  }
}

// Reads one column's `k` weights back from what `interleave` made of `count` columns of int8.
template <int kStep>
void deinterleave(const std::byte* panel, int64_t count, int64_t column, int64_t k, int8_t* out) {
  for (int64_t i = 0; i < k; ++i) {
    out[i] = static_cast<int8_t>(panel[(i / kStep * count + column) * kStep + i % kStep]);
  }
}

// Packs a float32 panel in which the nr columns lie side by side for each k.
void pack_float_panel(const PanelSource& source, std::byte* panel, int32_t* terms);

}  // namespace keel::core::gemm
