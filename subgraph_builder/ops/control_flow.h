// Operators that call subgraphs or use variables. The executor runs these itself.
#pragma once

#include <cstdint>
#include <vector>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

// The subgraphs that an operator calls. IF: then, else. WHILE: condition, body. STABLEHLO_CASE: the
// branches. CALL_ONCE and STABLEHLO_COMPOSITE: the one.
struct CallAttributes {
  std::vector<int32_t> subgraphs;
};

// VAR_HANDLE
struct HandleAttributes {
  int32_t handle;

  bool operator==(const HandleAttributes&) const = default;
};

// Whether the value can name a variable.
inline bool is_handle(const Value& value) {
  return (value.type == DType::kResource || value.type == DType::kInt32) && value.elements() == 1;
}

void define_control_flow_operators(OpTable& table);

}  // namespace keel::core
