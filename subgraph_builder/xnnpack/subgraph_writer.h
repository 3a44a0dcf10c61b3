#pragma once

#include <xnnpack.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "subgraph_builder/graph/node_view.h"

namespace keel::core {

// XNNPACK has refused something that the support rules let through. Our kernels then take over.
struct XnnRefusal {};

// Throws XnnRefusal, or an Error if XNNPACK is out of memory.
void check_xnn(xnn_status status);

// Defines the values of an xnn_subgraph. Every operand of every node is an external value of its
// own, whose id is its position among them all. So Keel's planner places all tensors, and each node
// may see its operands in whatever shape suits XNNPACK.
class SubgraphWriter {
 public:
  struct External {
    uint32_t id;
    int64_t elements;
  };

  explicit SubgraphWriter(uint32_t operand_count);

  xnn_subgraph_t handle() const { return subgraph_.get(); }
  const std::vector<External>& externals() const { return externals_; }

  // Moves on to a node whose operands begin at `first_operand`.
  void begin(const NodeView& node, uint32_t first_operand);

  uint32_t input(size_t index) { return input(index, node().input(index).shape); }
  uint32_t input(size_t index, const Shape& shape);
  uint32_t output() { return output(node().output().shape); }
  uint32_t output(const Shape& shape);

  // The input as int8, with a scale for each run of its last `row_rank` dimensions. All nodes that
  // ask for the same share one conversion.
  uint32_t dynamically_quantized_input(size_t index, const Shape& shape, size_t row_rank);

  // Constants for a weighted sum, with output channels first in `shape`.
  uint32_t weights(const Shape& shape);
  uint32_t weights_as_float(const Shape& shape);
  uint32_t bias(size_t index, const Value& input);  // XNN_INVALID_VALUE_ID if it is left out.

 private:
  struct Delete {
    void operator()(xnn_subgraph_t subgraph) const { xnn_delete_subgraph(subgraph); }
  };
  struct Conversion {
    Shape shape;
    uint32_t id;
  };

  const NodeView& node() const { return *node_; }
  uint32_t external(const Value& value, const Shape& shape, uint32_t id, uint32_t flags);
  uint32_t per_tensor(const Value& value, xnn_datatype type, float scale, const Shape& shape,
                      const void* data, uint32_t id = XNN_INVALID_VALUE_ID, uint32_t flags = 0);
  uint32_t per_channel(xnn_datatype type, float factor, const Shape& shape, const void* data);

  std::unique_ptr<xnn_subgraph, Delete> subgraph_;
  const NodeView* node_ = nullptr;
  uint32_t first_operand_ = 0;
  std::vector<External> externals_;
  std::map<std::pair<ValueId, size_t>, Conversion> conversions_;
  std::deque<std::vector<float>> borrowed_;  // XNNPACK reads these until the runtime exists.
};

}  // namespace keel::core
