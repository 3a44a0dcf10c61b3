#include "src/jit/region_builder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {
namespace {

constexpr uint16_t kNotComputed = UINT16_MAX;

uint32_t scalar_bits(const Value& value) {
  if (value.type == DType::kFloat32) return std::bit_cast<uint32_t>(*value.as<float>());
  if (value.type == DType::kBool) return *value.as<uint8_t>() != 0 ? UINT32_MAX : 0;
  return static_cast<uint32_t>(load_integer(value.type, value.data, 0));
}

// Types that are loaded and stored alike are one, so that more regions share a program.
DType storage_type(DType type) {
  if (type == DType::kBool) return DType::kUint8;
  return type == DType::kInt32 ? DType::kFloat32 : type;
}

uint32_t broadcast_axes(const Shape& input, const Shape& output) {
  uint32_t axes = 0;
  uint32_t bit = 1;
  for (size_t back = 1; back <= output.size(); ++back) {
    if (output[output.size() - back] == 1) continue;
    if (back > input.size() || input[input.size() - back] == 1) axes |= bit;
    bit <<= 1;
  }
  return axes;
}

// Folds each product that only one sum reads into that sum.
std::vector<Instruction> contract(std::vector<Instruction> instructions) {
  std::vector<uint16_t> reads(instructions.size());
  for (const Instruction& each : instructions) {
    for (size_t s = 0; s < source_count(each.operation); ++s) ++reads[each.sources[s]];
  }
  for (Instruction& sum : instructions) {
    for (size_t side = 0; side < 2 && sum.operation == Operation::kAdd; ++side) {
      const uint16_t term = sum.sources[side];
      const Instruction& product = instructions[term];
      if (product.operation != Operation::kMultiply || reads[term] != 1) continue;
      sum.operation = Operation::kMultiplyAdd;
      sum.sources = {product.sources[0], product.sources[1], sum.sources[1 - side]};
      reads[term] = 0;
    }
  }
  std::vector<Instruction> kept;
  std::vector<uint16_t> position(instructions.size());
  for (size_t i = 0; i < instructions.size(); ++i) {
    Instruction each = instructions[i];
    if (reads[i] == 0 && each.operation != Operation::kStore) continue;
    for (size_t s = 0; s < source_count(each.operation); ++s) {
      each.sources[s] = position[each.sources[s]];
    }
    position[i] = static_cast<uint16_t>(kept.size());
    kept.push_back(each);
  }
  return kept;
}

}  // namespace

RegionBuilder::RegionBuilder(const Graph& graph)
    : graph_(graph), lanes_(graph.values.size(), kNotComputed) {}

void RegionBuilder::add(const Node& node, bool is_output) {
  const ValueId id = node.outputs[0];
  const Lane result = lower({graph_, node});
  if (is_output) write(id, result);
  name_ = computed_.empty() ? op_name(node.op) : "elementwise";
  lanes_[index_of(id)] = result;
  computed_.push_back(id);
  node_.origins.extend(node.origins);
}

Node RegionBuilder::finish() {
  // The output that is stored last becomes output 0.
  std::reverse(node_.outputs.begin(), node_.outputs.end());
  const size_t last_operand = inputs_.size() + node_.outputs.size() - 1;
  for (Instruction& each : instructions_) {
    if (each.operation == Operation::kStore) each.index = last_operand - each.index;
  }
  for (const Input& input : inputs_) {
    node_.inputs.push_back(input.value);
    region_.broadcast_axes.push_back(input.broadcast_axes);
  }
  flops_ = computed_.size() * static_cast<uint64_t>(graph_[computed_[0]].elements());
  node_.op = Op::FUSED;
  node_.attributes = share_attributes();

  for (const ValueId id : computed_) lanes_[index_of(id)] = kNotComputed;
  computed_.clear();
  instructions_.clear();
  inputs_.clear();
  region_.constants.clear();
  region_.broadcast_axes.clear();
  return std::exchange(node_, {});
}

Attributes RegionBuilder::share_attributes() {
  Known& known =
      known_[Digest{}.with_bytes(instructions_.data(), instructions_.size() * sizeof(Instruction))];
  if (known.program == nullptr) {
    known.program =
        std::make_shared<const RegionProgram>(RegionProgram::of(contract(instructions_)));
  } else {
    const auto& wrapper = known.latest.get<FusedAttributes>();
    const auto& latest = wrapper.details.get<RegionAttributes>();
    if (wrapper.name == name_ && wrapper.flops == flops_ && latest.constants == region_.constants &&
        latest.broadcast_axes == region_.broadcast_axes) {
      return known.latest;
    }
  }
  region_.program = known.program;
  known.latest = fused(name_, flops_, region_);
  return known.latest;
}

RegionBuilder::Lane RegionBuilder::emit(Operation operation, Lane a, Lane b, Lane c) {
  instructions_.push_back({.operation = operation, .sources = {a, b, c}});
  return static_cast<Lane>(instructions_.size() - 1);
}

// Each use has a constant of its own, so that equal and unequal values give the same program.
RegionBuilder::Lane RegionBuilder::bits(uint32_t value) {
  const Lane lane = emit(Operation::kConstant);
  instructions_.back().index = static_cast<uint16_t>(region_.constants.size());
  region_.constants.push_back(value);
  return lane;
}

RegionBuilder::Lane RegionBuilder::number(float value) {
  return bits(std::bit_cast<uint32_t>(value));
}

RegionBuilder::Lane RegionBuilder::read(const Node& node, size_t input) {
  const ValueId id = node.inputs[input];
  if (lanes_[index_of(id)] != kNotComputed) return lanes_[index_of(id)];
  const Value& value = graph_[id];
  if (is_scalar_constant(value)) return bits(scalar_bits(value));

  const Value& output = graph_[node.outputs[0]];
  const uint32_t axes =
      value.elements() == output.elements() ? 0 : broadcast_axes(value.shape, output.shape);
  for (const Input& known : inputs_) {
    if (known.value == id && known.broadcast_axes == axes) return known.lane;
  }
  Lane lane = emit(Operation::kLoad);
  instructions_.back().type = storage_type(value.type);
  instructions_.back().index = static_cast<uint16_t>(inputs_.size());
  if (value.type == DType::kBool) lane = emit(Operation::kIntegerLess, bits(0), lane);
  if (is_held_in_steps(value)) {
    lane = emit(Operation::kToFloat,
                emit(Operation::kIntegerSubtract, lane, bits(value.zero_point())));
  }
  inputs_.push_back({id, axes, lane});
  return lane;
}

void RegionBuilder::write(ValueId id, Lane lane) {
  const DType type = graph_[id].type;
  if (type == DType::kBool) lane = emit(Operation::kAnd, lane, bits(1));
  if (is_held_in_steps(graph_[id])) {
    const Lane zero_point = number(static_cast<float>(graph_[id].zero_point()));
    lane = emit(Operation::kToInteger, emit(Operation::kAdd, lane, zero_point));
  }
  emit(Operation::kStore, lane);
  instructions_.back().type = storage_type(type);
  instructions_.back().index = static_cast<uint16_t>(node_.outputs.size());
  node_.outputs.push_back(id);
}

}  // namespace keel::core
