#include "subgraph_builder/rows/fillers.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "subgraph_builder/ops/view.h"

namespace keel::core {
namespace {

bool is_uniform_constant(const Value& value) {
  const size_t element = element_bytes(value.type);
  return value.is_constant() &&
         std::memcmp(value.data, value.data + element, value.bytes() - element) == 0;
}

bool begins_with_zero(const Value& constant) {
  if (kIntegerTypes.contains(constant.type))
    return load_integer(constant.type, constant.data, 0) == constant.zero_point();
  return std::all_of(constant.data, constant.data + element_bytes(constant.type),
                     [](std::byte byte) { return byte == std::byte{0}; });
}

// Stored integers count as they are unless all operands have scales, and zero is then no longer
// the zero point.
bool agrees_on_zero(const NodeView& node) {
  const auto is_alike = [&](ValueId id) {
    return node.graph()[id].is_quantized() == node.output().is_quantized();
  };
  return std::ranges::all_of(node.node().inputs, is_alike) && node.activation().min <= 0 &&
         node.activation().max >= 0;
}

std::optional<Filler> inherited(const FillerQuery& query, size_t input) {
  std::optional<Filler> filler = query.filler_of(input);
  const auto axis = filler ? query.links.forward(input, filler->axis) : std::nullopt;
  if (!filler || !axis) return std::nullopt;
  filler->axis = *axis;
  return filler;
}

std::optional<Filler> inherited_zero(const FillerQuery& query, size_t input) {
  std::optional<Filler> filler = inherited(query, input);
  return filler && filler->constant == ValueId::kNone ? filler : std::nullopt;
}

// The filler that holds once the positions that an input demands are needed.
std::optional<Filler> by_mask(const FillerQuery& query, size_t input, Demand::Kind kind,
                              ValueId constant) {
  const NodeView& node = query.node;
  if (!query.is_cheap[index_of(node.node().inputs[input])] || node.input(input).is_constant())
    return std::nullopt;
  for (const Axis axis : query.short_axes) {
    const Axes in_mask = query.links.backward(input, {axis}).value_or(Axes());
    if (in_mask.empty()) continue;
    return Filler{axis, constant,
                  std::make_shared<const Demand>(demand_on_operand(kind, node, query.links, input,
                                                                   in_mask[0], query.sequence))};
  }
  return std::nullopt;
}

std::optional<Filler> of_product(const FillerQuery& query) {
  if (!agrees_on_zero(query.node)) return std::nullopt;
  for (const size_t input : {0, 1}) {
    if (auto filler = inherited_zero(query, input)) return filler;
  }
  for (const size_t input : {0, 1}) {
    if (auto filler = by_mask(query, input, Demand::Kind::kNonZero, ValueId::kNone)) return filler;
  }
  return std::nullopt;
}

std::optional<Filler> of_quotient(const FillerQuery& query) {
  const std::optional<Filler> filler = inherited_zero(query, 0);
  // A divisor that varies with the position may well be zero at the padded ones.
  const bool stays_zero =
      filler && agrees_on_zero(query.node) && query.links.backward(1, {filler->axis}) == Axes();
  return stays_zero ? filler : std::nullopt;
}

std::optional<Filler> of_selection(const FillerQuery& query) {
  const NodeView& node = query.node;
  for (const size_t branch : {1, 2}) {
    const Value& constant = node.input(branch);
    if (!is_uniform_constant(constant) || !same_encoding(constant, node.output())) continue;
    const bool is_zero = begins_with_zero(constant);
    const size_t other = 3 - branch;
    if (is_zero && same_encoding(node.input(other), node.output())) {
      if (auto filler = inherited_zero(query, other)) return filler;
    }
    return by_mask(query, 0, branch == 2 ? Demand::Kind::kNonZero : Demand::Kind::kZero,
                   is_zero ? ValueId::kNone : node.node().inputs[branch]);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Filler> derive_filler(const FillerQuery& query) {
  const NodeView& node = query.node;
  if (only_reshapes(node) || node.op() == Op::TRANSPOSE || node.op() == Op::BROADCAST_TO ||
      node.op() == Op::TILE || copied_box(node)) {
    return same_encoding(node.input(0), node.output()) ? inherited(query, 0) : std::nullopt;
  }
  switch (node.op()) {
    case Op::CAST:
      if (node.input(0).is_quantized() || node.output().is_quantized()) return std::nullopt;
      [[fallthrough]];
    case Op::QUANTIZE:
    case Op::DEQUANTIZE: return inherited_zero(query, 0);
    case Op::MUL: return of_product(query);
    case Op::DIV: return of_quotient(query);
    case Op::SELECT:
    case Op::SELECT_V2:
    case Op::STABLEHLO_SELECT: return of_selection(query);
    default: return std::nullopt;
  }
}

Demand demand_on_operand(Demand::Kind kind, const NodeView& node, const AxisLinks& links,
                         size_t input, Axis axis, std::optional<Axis> sequence) {
  const Axes in_operand = sequence ? links.backward(input, {*sequence}).value_or(Axes()) : Axes();
  return {.kind = kind,
          .elements = node.input(input).elements(),
          .position = axis,
          .sequence = in_operand.empty() ? std::nullopt : std::optional(in_operand[0]),
          .source = node.node().inputs[input]};
}

}  // namespace keel::core
