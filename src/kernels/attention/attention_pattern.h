// The nodes of one attention, from its products with the keys to those with the values.
#pragma once

#include <optional>
#include <vector>

#include "src/kernels/attention/decoder/fused_nodes.h"
#include "src/kernels/attention/neighbours.h"

namespace keel::core {

struct AttentionPattern {
  // One pair for all the keys, or two where the scores are concatenated and the weights cut again.
  std::vector<Node*> key_products;
  std::vector<Node*> value_products;
  Node* last = nullptr;       // It writes the result: a product, or the sum of the two.
  std::vector<Node*> others;  // All but the last, with no reshapes.

  int64_t heads = 0;
  int64_t rows = 0;
  int64_t length = 0;
  float scale = 1;
  std::optional<float> cap;

  ValueId mask = ValueId::kNone;
  MaskRule rule;
  Shape mask_shape;    // As it is broadcast,
  Shape masked_shape;  // and to what.
};

// Nothing unless the nodes around the softmax are attention, and nothing else reads their values.
std::optional<AttentionPattern> match_attention(const Neighbours& neighbours, Node& softmax);

}  // namespace keel::core
