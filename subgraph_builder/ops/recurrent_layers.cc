// Where each recurrent operator keeps its operands, and the checks that they fit together.
#include <memory>
#include <utility>

#include "base/arithmetic.h"
#include "subgraph_builder/ops/operand_scales.h"
#include "subgraph_builder/ops/recurrent.h"

namespace keel::core {
namespace {

using Gate = RecurrentLayer::Gate;

// Integer gates have three bits before the point.
constexpr ValueGrid kGateGrid{0x1p-12F, -32768, 32767};

Clamp range_of(const ValueGrid& grid) { return {grid.min * grid.scale, grid.max * grid.scale}; }

size_t optional(const NodeView& node, size_t index) {
  return node.has_input(index) ? index : kAbsent;
}

// `first` is the first of 17 inputs; `states`, `norms` and `auxiliary` each begin a shorter run.
RecurrentLayer lstm_layer(const NodeView& node, size_t first, size_t states, size_t norms,
                          size_t auxiliary) {
  constexpr std::array<size_t, 4> kPeepholes{8, 9, kAbsent, 10};
  RecurrentLayer layer{.projection = optional(node, first + 15),
                       .projection_bias = optional(node, first + 16),
                       .state = states,
                       .cell_state = states + 1};
  const auto at = [&](size_t base, size_t offset) {
    return base == kAbsent || offset == kAbsent ? kAbsent : optional(node, base + offset);
  };
  for (size_t g = 0; g < Gate::kGateCount; ++g) {
    layer.gates[g] = {.weights = at(first, g),
                      .recurrent = at(first, 4 + g),
                      .auxiliary = at(auxiliary, g),
                      .peephole = at(first, kPeepholes[g]),
                      .norm = at(norms, g),
                      .bias = at(first, 11 + g)};
  }
  return layer;
}

RecurrentLayer rnn_layer(const NodeView& node, size_t first, size_t auxiliary) {
  RecurrentLayer layer{.state = first + 3};
  layer.gates[Gate::kCellGate] = {.weights = first,
                                  .recurrent = first + 1,
                                  .auxiliary = optional(node, auxiliary),
                                  .bias = optional(node, first + 2)};
  return layer;
}

// The second input is an auxiliary one if there are weights for it, and otherwise the backward
// direction's own.
std::vector<RecurrentLayer> both_ways(RecurrentLayer forward, RecurrentLayer backward,
                                      size_t second_input) {
  backward.backward = true;
  if (forward.gates[Gate::kCellGate].auxiliary != kAbsent) {
    require(second_input != kAbsent, "there are auxiliary weights but no auxiliary input");
    forward.auxiliary_input = backward.auxiliary_input = second_input;
  } else if (second_input != kAbsent) {
    backward.input = second_input;
  }
  return {forward, backward};
}

std::vector<RecurrentLayer> locate_operands(const NodeView& node) {
  switch (node.op()) {
    case Op::BIDIRECTIONAL_SEQUENCE_LSTM:
      return both_ways(lstm_layer(node, 1, 35, kAbsent, 40), lstm_layer(node, 18, 37, kAbsent, 44),
                       optional(node, 39));
    case Op::BIDIRECTIONAL_SEQUENCE_RNN:
      return both_ways(rnn_layer(node, 1, 10), rnn_layer(node, 5, 11), optional(node, 9));
    case Op::RNN:
    case Op::UNIDIRECTIONAL_SEQUENCE_RNN: return {rnn_layer(node, 1, kAbsent)};
    default: return {lstm_layer(node, 1, 18, 20, kAbsent)};
  }
}

void measure(const NodeView& node, RecurrentLayer& layer) {
  const Value& first = node.input(0);
  const bool sequence = node.op() != Op::LSTM && node.op() != Op::RNN;
  require_rank(first, sequence ? 3 : 2, "the input");
  layer.steps = sequence ? first.shape[layer.time_major ? 0 : 1] : 1;
  layer.batch = first.shape[sequence && layer.time_major ? 1 : 0];
  const auto depth_of = [&](size_t index) {
    const Value& input = node.input(index);
    require(input.rank() == first.rank() && input.shape[0] == first.shape[0] &&
                (!sequence || input.shape[1] == first.shape[1]),
            "the inputs ", first, " and ", input, " differ in steps or batch");
    return input.shape.back();
  };
  layer.depth = depth_of(layer.input);
  if (layer.auxiliary_input != kAbsent) layer.auxiliary_depth = depth_of(layer.auxiliary_input);

  require(node.has_input(layer.gates[Gate::kCellGate].weights), "the cell weights are missing");
  const Value& weights = node.input(layer.gates[Gate::kCellGate].weights);
  require_rank(weights, 2, "the weight matrix");
  layer.width = layer.cells = weights.shape[0];
  if (layer.projection != kAbsent) {
    require_rank(node.input(layer.projection), 2, "the projection");
    layer.width = node.input(layer.projection).shape[0];
  }
  require(layer.cells > 0 && layer.width > 0, "the layer has no units");
}

void validate(const NodeView& node, const RecurrentLayer& layer) {
  const auto check = [&](size_t index, bool needed, const Shape& shape, const char* what) {
    require(!needed || index != kAbsent, what, " is missing");
    if (index != kAbsent) require_shape(node.input(index), shape, what);
  };
  const bool normalized = layer.gates[Gate::kCellGate].norm != kAbsent;
  const bool auxiliary = layer.auxiliary_input != kAbsent;
  for (size_t g = 0; g < Gate::kGateCount; ++g) {
    const RecurrentGate& gate = layer.gates[g];
    if (!layer.is_lstm() && g != Gate::kCellGate) continue;
    if (g == Gate::kInputGate && gate.weights == kAbsent) {
      require(gate.recurrent == kAbsent, "the input gate has only its recurrent weights");
      continue;
    }
    const bool diagonal = layer.is_lstm() && layer.width == layer.cells &&
                          gate.recurrent != kAbsent && node.input(gate.recurrent).rank() == 1;
    check(gate.weights, true, {layer.cells, layer.depth}, "a gate's weight matrix");
    check(gate.recurrent, true, diagonal ? Shape{layer.cells} : Shape{layer.cells, layer.width},
          "a gate's recurrent matrix");
    require(auxiliary || gate.auxiliary == kAbsent, "only some gates have auxiliary weights");
    check(gate.auxiliary, auxiliary, {layer.cells, layer.auxiliary_depth},
          "a gate's auxiliary matrix");
    check(gate.peephole, false, {layer.cells}, "a gate's peephole vector");
    check(gate.norm, normalized, {layer.cells}, "a gate's normalization vector");
    check(gate.bias, false, {layer.cells}, "a gate's bias");
  }
  check(layer.projection, layer.projection_bias != kAbsent, {layer.width, layer.cells},
        "the projection");
  check(layer.projection_bias, false, {layer.width}, "the projection's bias");

  const auto check_state = [&](size_t index, int64_t size) {
    const Value& state = node.input(index);
    require(state.elements() == checked_mul(layer.batch, size), "the state, ", state,
            ", does not hold ", size, " values for each of a batch of ", layer.batch);
    require_one_scale(state);
  };
  check_state(layer.state, layer.width);
  if (layer.is_lstm()) check_state(layer.cell_state, layer.cells);
}

void describe_arithmetic(const NodeView& node, RecurrentLayer& layer) {
  const auto& attributes = node.attributes<RecurrentAttributes>();
  layer.activation = attributes.activation;
  layer.cell_clip = attributes.cell_clip;
  layer.projection_clip = attributes.projection_clip;
  layer.state_grid = ValueGrid::of(node.input(layer.state));
  if (!layer.is_lstm()) return;
  layer.cell_grid = ValueGrid::of(node.input(layer.cell_state));
  if (kFloatTypes.contains(node.input(0).type)) return;
  layer.activation = {RecurrentActivation::Kind::kTanh};  // The integer LSTM knows no other.
  layer.hidden_grid = attributes.hidden_grid;
  for (size_t g = 0; g < Gate::kGateCount; ++g) {
    RecurrentGate& gate = layer.gates[g];
    gate.norm_limits = range_of(kGateGrid);
    if (gate.norm == kAbsent) {
      gate.sum_limits = range_of(kGateGrid);
    } else if (attributes.gate_grids[g]) {
      gate.sum_limits = range_of(*attributes.gate_grids[g]);
    }
  }
}

// Gives an integer bias the scales of `weights`, times `factor`.
void imply_scale(Value& bias, const Value& weights, float factor) {
  if (kFloatTypes.contains(bias.type) || !weights.is_quantized()) return;
  refuse_blocks(weights);
  Quantization q = *weights.quantization;
  require(weights.is_per_tensor() || (q.kind == Quantization::Kind::kPerChannel && q.axis == 0),
          "with an integer bias, ", weights, " needs one scale, or one for each row");
  std::vector<float> scales(q.scales.begin(), q.scales.end());
  for (float& scale : scales) scale *= factor;
  q.scales = Scales(std::move(scales));
  q.zero_points.assign(q.scales.size(), 0);
  bias.quantization = std::make_shared<const Quantization>(std::move(q));
}

}  // namespace

std::optional<ValueGrid> ValueGrid::of(const Value& value) {
  if (!kQuantizedTypes.contains(value.type) || !value.is_quantized()) return std::nullopt;
  const auto count = static_cast<float>(1 << element_bits(value.type));
  const float min = (value.type == DType::kUint8 ? 0 : -count / 2) - value.zero_point();
  require(value.scale() > 0, "the scale of ", value, " must be positive");
  return ValueGrid{value.scale(), min, min + count - 1};
}

std::vector<RecurrentLayer> recurrent_layers(const NodeView& node) {
  const auto& attributes = node.attributes<RecurrentAttributes>();
  std::vector<RecurrentLayer> layers = locate_operands(node);
  int64_t merged_width = 0;
  size_t next_output = attributes.merge_outputs ? 1 : layers.size();
  for (RecurrentLayer& layer : layers) {
    layer.time_major = attributes.time_major;
    measure(node, layer);
    validate(node, layer);
    describe_arithmetic(node, layer);
    layer.output = layer.backward && !attributes.merge_outputs ? 1 : 0;
    layer.output_column = attributes.merge_outputs ? merged_width : 0;
    merged_width += layer.width;
    layer.next_state = next_output++;
    if (layer.is_lstm()) layer.next_cell_state = next_output++;
  }
  for (RecurrentLayer& layer : layers) {
    layer.output_stride = attributes.merge_outputs ? merged_width : layer.width;
  }
  require(node.output_count() == next_output, "the number of outputs does not fit the options");
  return layers;
}

std::vector<Value> recurrent_operands(const NodeView& node,
                                      const std::vector<RecurrentLayer>& layers) {
  std::vector<Value> operands(node.input_count());
  const bool float_input = kFloatTypes.contains(node.input(0).type);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!node.has_input(i)) continue;
    operands[i] = float_input ? as_hybrid_weights(node.input(i)) : node.input(i);
  }
  for (const RecurrentLayer& layer : layers) {
    for (const RecurrentGate& gate : layer.gates) {
      if (gate.bias == kAbsent || gate.weights == kAbsent) continue;
      if (gate.norm != kAbsent) {
        imply_scale(operands[gate.bias], operands[gate.norm], 0x1p-10F);
      } else {
        imply_scale(operands[gate.bias], operands[gate.weights], operands[layer.input].scale());
      }
    }
    if (layer.projection_bias != kAbsent && layer.hidden_grid) {
      imply_scale(operands[layer.projection_bias], operands[layer.projection],
                  layer.hidden_grid->scale);
    }
  }
  return operands;
}

}  // namespace keel::core
