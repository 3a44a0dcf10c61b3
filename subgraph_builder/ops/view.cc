#include "subgraph_builder/ops/view.h"

namespace keel::core {

Node make_view(ValueId input, ValueId output, int64_t offset) {
  static const Attributes kFromStart = ViewAttributes{};
  return {.op = Op::VIEW,
          .inputs = {input},
          .outputs = {output},
          .attributes = offset == 0 ? kFromStart : ViewAttributes{offset}};
}

void define_view_operator(OpTable& table) {
  table.push_back({.op = Op::VIEW, .types = kAllTypes, .flops = no_flops});
}

}  // namespace keel::core
