// The float engine's view of a graph. A layer makes one NHWC image from another, row by row, and
// applies a few elementwise steps to each result before storing it. In a chain of layers, only a
// few rows of each image in between exist at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/platform/target.h"
#include "src/jit/region.h"
#include "src/kernels/gemm/epilogue.h"
#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/resize.h"

namespace keel::core {

// Tables with an entry for each position along an axis are made before a plan's memory is known to
// suffice, so the engine leaves longer axes to other kernels.
inline constexpr int64_t kLongestTable = 1 << 20;

// The index of a node's input, where a layer has none.
inline constexpr size_t kNoInput = SIZE_MAX;

struct LayerStep {
  StepKind kind;
  Clamp bounds;               // For kClamp.
  size_t operand = kNoInput;  // An input of the node.
  bool per_pixel = false;     // Otherwise all pixels share one number for each channel.
  int64_t channels = 0;       // The operand's. kAdd may have fewer than the layer: zeros follow.
};

enum class LayerKind : uint8_t {
  kConvolution,
  kDepthwise,
  kUpConvolution,  // A transposed convolution whose windows tile its output.
  kMaxPool,
  kAveragePool,
  kResize,
  kJoin,  // A concatenation of channels. It only starts chains, and has no steps.
};

struct JoinedPart {
  size_t input;  // Of the node.
  int64_t channels;
};

struct Layer {
  LayerKind kind;
  // `input` and `output` are always the layer's own, and a resize has nothing but these.
  // FULLY_CONNECTED has one row of pixels.
  ConvGeometry geometry;
  ResizeAttributes resize;
  // Inputs of the node. Only a chain's first layer has an `image`. The filter is a constant.
  size_t image = 0;
  size_t filter = kNoInput;
  size_t bias = kNoInput;
  std::vector<LayerStep> steps;
  // Of each result alone, after the steps: GELU, for one. It needs a multiple of kFunctionChannels.
  std::optional<RegionAttributes> function;
  std::vector<JoinedPart> parts;  // For kJoin. The first is its `image`.

  // Whether it is a convolution that reads only the pixel that it writes.
  bool is_pointwise() const;
  int64_t input_row() const { return geometry.width.input * geometry.input_channels; }
  int64_t output_row() const { return geometry.width.output * geometry.output_channels; }
  // The terms of each result: the K of a convolution's GEMM.
  int64_t depth() const;
  // The floats in the filter.
  int64_t weights() const;
};

// The details of an Op::FUSED node. All layers but the first are pointwise, bar one depthwise.
struct LayerChain {
  std::vector<Layer> layers;
};

// Whether it is a convolution for which one of Winograd's methods is worth the transforms.
bool suits_winograd(const Layer& layer, const Target& target);

// The node as a layer, if the engine takes it.
std::optional<Layer> as_layer(const NodeView& node);
// The same for a concatenation, which it takes only if a pointwise layer follows.
std::optional<Layer> as_join(const NodeView& node);

}  // namespace keel::core
