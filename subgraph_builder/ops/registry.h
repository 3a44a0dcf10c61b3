#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

std::span<const OpDefinition> all_definitions();

// Null if Keel lacks the operator.
const OpDefinition* find_definition(Op op);
const OpDefinition* find_custom_definition(std::string_view name);

// The attributes of every Op::CUSTOM node. `details` is what its definition's `parse` set.
struct CustomAttributes {
  const OpDefinition* definition;
  Attributes details;
};

// Null unless the node is a custom operator whose `parse` set attributes of that type.
template <typename Details>
const Details* find_custom(const Node& node) {
  const auto* wrapper = node.attributes.find<CustomAttributes>();
  return wrapper != nullptr ? wrapper->details.find<Details>() : nullptr;
}

const OpDefinition& definition_of(const Node& node);

// Checks the node's types, runs its shape rule, and gives its outputs their shapes.
void infer_shapes(Graph& graph, const Node& node);

uint64_t count_flops(const NodeView& node);

}  // namespace keel::core
