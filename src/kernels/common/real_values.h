// Reading and writing the numbers that a tensor stands for, however it stores them: narrow floats,
// packed integers, and quantization per tensor, per channel or in blocks. A kernel that works on
// blocks of one wide type needs no code for each element type.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

#include "subgraph_builder/graph/graph.h"

namespace keel::core {

// Which scale and zero point each element of a tensor has.
class ScaleMap {
 public:
  explicit ScaleMap(const Value& value);

  // False if the stored numbers are the real ones.
  explicit operator bool() const { return quantization_ != nullptr; }

  // How many neighbours share a scale, where there are several scales.
  int64_t run_length() const { return run_; }

  // Calls `visit(begin, end, scale, zero_point)` for each run of the `count` elements from `first`
  // that shares a scale. Positions count from `first`.
  template <typename Visitor>
  void for_each_run(int64_t first, int64_t count, const Visitor& visit) const {
    const Quantization& q = *quantization_;
    if (q.grid) {
      for (int64_t begin = 0; begin < count;) {
        const GridRun run = grid_run(first + begin);
        const int64_t end = std::min(begin + run.length, count);
        visit(begin, end, q.scales[run.block], q.grid->zero_points[run.block]);
        begin = end;
      }
      return;
    }
    if (q.scales.size() == 1) return visit(int64_t{0}, count, q.scales[0], q.zero_points[0]);
    const bool shares_zero_point = q.zero_points.size() == 1;
    size_t index = static_cast<size_t>(first / run_) % q.scales.size();
    for (int64_t begin = 0, end = run_ - first % run_; begin < count; begin = end, end += run_) {
      visit(begin, std::min(end, count), q.scales[index],
            q.zero_points[shares_zero_point ? 0 : index]);
      if (++index == q.scales.size()) index = 0;
    }
  }

 private:
  // An element's block, and how many elements from it on lie in that block and in one row.
  struct GridRun {
    int64_t block;
    int64_t length;
  };

  GridRun grid_run(int64_t element) const;

  std::shared_ptr<const Quantization> quantization_;
  int64_t run_ = 1;
  Shape shape_;  // Only for a grid.
};

// `Wide` is float or double, which read every real type and apply its scales; int64_t or uint64_t,
// which read integers and bool as they are stored; or std::complex<double>, for complex types.
// A reader keeps no reference to the Value.
template <typename Wide>
class ElementReader {
 public:
  explicit ElementReader(const Value& value);

  // Converts elements [first, first + count) of the tensor at `data`.
  void read(const void* data, int64_t first, int64_t count, Wide* output) const;

  // The same elements, left where they are if they need no conversion.
  const Wide* view(const void* data, int64_t first, int64_t count, Wide* buffer) const {
    if (is_wide_) return static_cast<const Wide*>(data) + first;
    read(data, first, count, buffer);
    return buffer;
  }

 private:
  void (*load_)(const void*, int64_t, int64_t, Wide*);
  ScaleMap scales_;
  bool is_wide_;
};

// The way back, to any numeric type. Quantizing rounds to the nearest step. Otherwise, towards an
// integer type, floats are truncated and saturate (NaN gives 0), and integers wrap.
template <typename Wide>
class ElementWriter {
 public:
  explicit ElementWriter(const Value& value, Clamp activation = {});

  // Stores elements [first, first + count) of the tensor at `data`, and spoils `values`. The
  // elements that share a byte must be written in order, by one thread.
  void write(Wide* values, int64_t first, int64_t count, void* data) const;

 private:
  void (*store_)(const Wide*, int64_t, int64_t, void*);
  ScaleMap scales_;
  DType type_;
  Clamp activation_;
};

using RealReader = ElementReader<float>;
using RealWriter = ElementWriter<float>;

// All the elements of a value whose contents are known.
std::vector<float> real_values(const Value& value);

// The value as it is stored, without its quantization.
inline Value unscaled(const Value& value) { return {.type = value.type, .shape = value.shape}; }

// Calls `visitor.template operator()<Wide>()` with a wide type that holds every number of `type`.
// `Float` is the one for floats of up to 32 bits, and for integers if they are `scaled`.
template <typename Float = float, typename Visitor>
auto visit_wide(DType type, bool scaled, const Visitor& visitor) {
  if (type == DType::kFloat64) return visitor.template operator()<double>();
  if (kComplexTypes.contains(type)) return visitor.template operator()<std::complex<double>>();
  if (scaled || (kFloatTypes | kFloat8Types).contains(type)) {
    return visitor.template operator()<Float>();
  }
  if (kUnsignedTypes.contains(type)) return visitor.template operator()<uint64_t>();
  return visitor.template operator()<int64_t>();
}

// How many wide elements a kernel keeps in one buffer on the stack.
inline constexpr int64_t kWideBlock = 256;

}  // namespace keel::core
