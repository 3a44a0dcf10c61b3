// LSTM and RNN, their sequence and bidirectional forms, and SVDF. Most are described as layers,
// so that kernels need not know where each operator keeps its operands. Two are not:
//   the basic LSTM  input, state, weights [4 * cells, depth + cells], bias and cell state, to
//   state,
//                   cell state, input and state side by side, and the sums of the gates, whose
//                   order is input, cell, forget, output
//   SVDF            input, feature weights [filters, depth], time weights [filters, memory],
//                   optional bias, state [batch, filters * memory]
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

struct RecurrentActivation {
  enum class Kind : uint8_t { kClamp, kTanh, kSignBit };

  Kind kind = Kind::kClamp;
  Clamp bounds;
};

// The values that an integer tensor can hold: `scale` times each whole number in [min, max].
struct ValueGrid {
  float scale;
  float min;
  float max;

  // None for a floating-point tensor.
  static std::optional<ValueGrid> of(const Value& value);
};

struct RecurrentAttributes {
  RecurrentActivation activation;
  Clamp cell_clip;
  Clamp projection_clip;
  bool time_major = true;
  bool merge_outputs = false;
  bool is_basic_lstm = false;
  int64_t svdf_rank = 0;
  // From an integer LSTM's intermediate tensors: how it stores each gate ahead of layer
  // normalization, and the hidden vector ahead of the projection.
  std::array<std::optional<ValueGrid>, 4> gate_grids;
  std::optional<ValueGrid> hidden_grid;
};

// Added to the variance in layer normalization.
inline constexpr float kLstmNormEpsilon = 1e-8F;

// The position of an operand that a node does not have.
inline constexpr size_t kAbsent = SIZE_MAX;

// Members of type size_t are positions among the node's inputs or outputs.
struct RecurrentGate {
  size_t weights = kAbsent;    // [cells, depth]
  size_t recurrent = kAbsent;  // [cells, width], or [cells] for a diagonal matrix
  size_t auxiliary = kAbsent;  // [cells, auxiliary_depth]
  size_t peephole = kAbsent;
  size_t norm = kAbsent;
  size_t bias = kAbsent;  // Added after layer normalization, if there is one.
  // An integer LSTM saturates the sum after each of its terms, and again after normalization.
  Clamp sum_limits;
  Clamp norm_limits;
};

// One direction of one operator. An RNN has only the cell gate and no cell state.
struct RecurrentLayer {
  enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kGateCount };

  int64_t steps = 1;
  int64_t batch = 0;
  int64_t depth = 0;
  int64_t auxiliary_depth = 0;
  int64_t cells = 0;
  int64_t width = 0;  // Of the output. It differs from `cells` only with a projection.
  bool time_major = true;
  bool backward = false;

  size_t input = 0;
  size_t auxiliary_input = kAbsent;
  // Without an input gate, that gate is one minus the forget gate.
  std::array<RecurrentGate, kGateCount> gates;
  size_t projection = kAbsent;  // [width, cells]
  size_t projection_bias = kAbsent;
  size_t state = kAbsent;
  size_t cell_state = kAbsent;

  size_t output = 0;
  int64_t output_column = 0;  // Merged directions share the rows of one output.
  int64_t output_stride = 0;
  size_t next_state = kAbsent;
  size_t next_cell_state = kAbsent;

  RecurrentActivation activation;
  Clamp cell_clip;
  Clamp projection_clip;
  // An integer layer rounds these vectors in every step.
  std::optional<ValueGrid> cell_grid;
  std::optional<ValueGrid> hidden_grid;
  std::optional<ValueGrid> state_grid;

  bool is_lstm() const { return cell_state != kAbsent; }
  // The row of the input and of the output that a sequence visits in its `step`th step.
  int64_t row(int64_t step, int64_t sequence) const {
    const int64_t time = backward ? steps - 1 - step : step;
    return time_major ? time * batch + sequence : sequence * steps + time;
  }
};

// For any LSTM or RNN operator but the basic LSTM. Throws if the operands do not fit together.
std::vector<RecurrentLayer> recurrent_layers(const NodeView& node);

// The node's inputs, quantized as they are meant: the scale of an integer bias follows from those
// of other operands, whatever the file says.
std::vector<Value> recurrent_operands(const NodeView& node,
                                      const std::vector<RecurrentLayer>& layers);

// Those of the definition, except for the basic LSTM, which shares its code with the full one.
std::span<const size_t> state_inputs_of(const Node& node, const OpDefinition& definition);

void define_recurrent_operators(OpTable& table);

}  // namespace keel::core
