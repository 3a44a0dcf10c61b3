#include "subgraph_builder/ops/definition.h"

namespace keel::core {

void require_rank(const Value& value, size_t rank, std::string_view what) {
  require(value.rank() == rank, what, " must have rank ", rank, ", but is ", value);
}

void require_type(const Value& value, TypeSet types, std::string_view what) {
  if (!types.contains(value.type)) {
    fail(KEEL_UNSUPPORTED, what, " is ", value.type, ", but must be one of: ", types);
  }
}

void require_shape(const Value& value, const Shape& shape, std::string_view what) {
  require(value.shape == shape, what, " must have shape ", shape, ", but is ", value);
}

void require_same_type(const Value& a, const Value& b) {
  require(a.type == b.type, a, " and ", b, " must have the same type");
}

}  // namespace keel::core
