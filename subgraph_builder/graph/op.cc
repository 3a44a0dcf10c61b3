#include "subgraph_builder/graph/op.h"

#include <array>

namespace keel::core {

const char* op_name(Op op) {
#define KEEL_NAME(name) #name,
  static constexpr std::array<const char*, kOpCount> kNames{
      KEEL_BUILTIN_OPS(KEEL_NAME) KEEL_INTERNAL_OPS(KEEL_NAME) "REMOVED"};
#undef KEEL_NAME
  return kNames[static_cast<size_t>(op)];
}

}  // namespace keel::core
