// What happens to the float sums of a GEMM or convolution while they are still in registers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "subgraph_builder/graph/graph.h"

namespace keel::core {

enum class StepKind : uint8_t { kClamp, kAdd, kMultiply, kPrelu, kHardSwish };

// How many elementwise steps can follow one layer.
inline constexpr size_t kMaxSteps = 4;

// Generated code takes whole vectors, and this is a multiple of every vector's lanes.
inline constexpr int64_t kFunctionChannels = 16;

}  // namespace keel::core

namespace keel::core::f32 {

template <typename T>
struct EpilogueStepOf {
  StepKind kind;
  Clamp bounds;  // For kClamp.
  // A matrix with a row for each row of the result, or with a stride of 0 one row for all of them.
  const T* operand;
  int64_t stride;
  int64_t columns;  // kAdd leaves any further columns of the result as they are.
};

// Each pointer may be read up to kTailPadding bytes past its last element.
template <typename T>
class EpilogueOf {
 public:
  using Step = EpilogueStepOf<T>;

  explicit EpilogueOf(const T* bias = nullptr) : bias_(bias) {}

  // Each appends a step. There is room for kMaxSteps.
  EpilogueOf& then(const Step& step) {
    steps_.at(count_++) = step;
    return *this;
  }
  EpilogueOf& clamp(Clamp bounds) {
    return bounds.is_identity() ? *this : then({.kind = StepKind::kClamp, .bounds = bounds});
  }
  EpilogueOf& add(const T* matrix, int64_t stride, int64_t columns) {
    return then({.kind = StepKind::kAdd, .operand = matrix, .stride = stride, .columns = columns});
  }

  // The epilogue of the part of the result that starts at `row`.
  EpilogueOf from_row(int64_t row) const {
    EpilogueOf part = *this;
    for (size_t i = 0; i < count_; ++i) part.steps_[i].operand += row * steps_[i].stride;
    return part;
  }

  // The same for the part that starts at `column`.
  EpilogueOf from_column(int64_t column) const {
    EpilogueOf part = *this;
    if (bias_ != nullptr) part.bias_ += column;
    for (size_t i = 0; i < count_; ++i) {
      if (steps_[i].operand != nullptr) part.steps_[i].operand += column;
      part.steps_[i].columns -= column;
    }
    return part;
  }

  const T* bias() const { return bias_; }  // One for each column, or null.
  std::span<const Step> steps() const { return {steps_.data(), count_}; }

 private:
  const T* bias_;
  size_t count_ = 0;
  // One more, with which a GEMM that is cut along K adds up its passes.
  std::array<Step, kMaxSteps + 1> steps_;
};

using Epilogue = EpilogueOf<float>;
using EpilogueStep = Epilogue::Step;

}  // namespace keel::core::f32
