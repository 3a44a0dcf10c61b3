#include "subgraph_builder/passes/dilation_fusion.h"

#include <algorithm>
#include <optional>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/view.h"
#include "subgraph_builder/passes/sequence_images.h"

namespace keel::core {
namespace {

bool only_moves_pixels(const NodeView& node, size_t axes) {
  return node.input(0).rank() == axes + 2 &&
         node.input(1).elements() == static_cast<int64_t>(axes) && node.input(0).elements() != 0 &&
         node.output().elements() != 0 && same_encoding(node.input(0), node.output());
}

// The blocks lie along `axes` of the convolution's image. What is cropped afterwards need not be
// padded first.
std::optional<ConvAttributes> dilated(const NodeView& split, const NodeView& conv,
                                      const NodeView& join, const Shape& axes) {
  if (!only_moves_pixels(split, axes.size()) || !only_moves_pixels(join, axes.size()) ||
      conv.attributes<ConvAttributes>() != ConvAttributes{}) {
    return std::nullopt;
  }
  const SpatialBlocks padded = spatial_blocks(split);
  const SpatialBlocks cropped = spatial_blocks(join);
  ConvAttributes attributes;
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i] == 1 ? attributes.height : attributes.width;
    axis = {.dilation = padded.size[i],
            .extra_before = padded.margins.before[i] - cropped.margins.before[i],
            .extra_after = padded.margins.after[i] - cropped.margins.after[i]};
    if (padded.size[i] != cropped.size[i] || axis.extra_before < 0 || axis.extra_after < 0) {
      return std::nullopt;
    }
  }
  return attributes;
}

bool is_convolution(const Node* node) {
  return node != nullptr && (node->op == Op::CONV_2D || node->op == Op::DEPTHWISE_CONV_2D);
}

class DilationFuser {
 public:
  explicit DilationFuser(Graph& graph) : graph_(graph), uses_(graph) {}

  void fuse_image(Node& split) {
    Node* conv = only_reader(&split);
    Node* join = only_reader(conv);
    if (!is_convolution(conv) || join == nullptr || join->op != Op::BATCH_TO_SPACE_ND) return;
    const auto attributes = dilated({graph_, split}, {graph_, *conv}, {graph_, *join}, {1, 2});
    if (!attributes) return;
    conv->attributes = *attributes;
    conv->inputs[0] = split.inputs[0];
    conv->outputs[0] = join->outputs[0];
    absorb(*conv, split);
    absorb(*conv, *join);
  }

  // A one-dimensional convolution has views on both sides, to an image and back.
  void fuse_sequence(Node& split) {
    Node* before = only_reader(&split);
    Node* conv = only_reader(before);
    Node* after = only_reader(conv);
    Node* join = only_reader(after);
    if (join == nullptr || join->op != Op::BATCH_TO_SPACE_ND || !is_convolution(conv) ||
        before->op != Op::VIEW || after->op != Op::VIEW) {
      return;
    }
    const auto axis = sequence_axis(graph_[split.outputs[0]], graph_[conv->inputs[0]]);
    if (!axis || graph_[conv->inputs[1]].shape[3 - *axis] != 1 ||
        !is_image_of(graph_[join->inputs[0]], graph_[conv->outputs[0]], *axis)) {
      return;
    }
    const auto attributes =
        dilated({graph_, split}, {graph_, *conv}, {graph_, *join}, {static_cast<int64_t>(*axis)});
    if (!attributes) return;
    conv->attributes = *attributes;
    conv->inputs[0] = graph_.add(as_image(graph_[split.inputs[0]], *axis));
    conv->outputs[0] = graph_.add(as_image(graph_[join->outputs[0]], *axis));
    *before = make_view(split.inputs[0], conv->inputs[0]);
    *after = make_view(conv->outputs[0], join->outputs[0]);
    absorb(*conv, split);
    absorb(*conv, *join);
  }

 private:
  Node* only_reader(const Node* node) const {
    if (node == nullptr || node->outputs.empty()) return nullptr;
    const uint32_t reader = uses_.sole_consumer(node->outputs[0]);
    return reader != UseDef::kNoNode && graph_.nodes[reader].op != Op::REMOVED &&
                   graph_.nodes[reader].inputs[0] == node->outputs[0]
               ? &graph_.nodes[reader]
               : nullptr;
  }

  Graph& graph_;
  const UseDef uses_;
};

}  // namespace

void fuse_dilation(Graph& graph, const PassContext& /*context*/) {
  if (std::ranges::count(graph.nodes, Op::SPACE_TO_BATCH_ND, &Node::op) == 0) return;
  DilationFuser fuser(graph);
  for (Node& split : graph.nodes) {
    if (split.op != Op::SPACE_TO_BATCH_ND) continue;
    if (graph[split.inputs[0]].rank() == 3) {
      fuser.fuse_sequence(split);
    } else {
      fuser.fuse_image(split);
    }
  }
}

}  // namespace keel::core
