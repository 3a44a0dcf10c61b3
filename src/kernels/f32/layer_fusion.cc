#include "src/kernels/f32/layer_fusion.h"

#include <algorithm>
#include <utility>

#include "src/jit/function_finder.h"
#include "src/kernels/f32/layer_chain.h"
#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/registry.h"

namespace keel::core {
namespace {

constexpr size_t kMaxLayers = 4;
// Threads divide a chain by rows, and each computes anew those that a depthwise window shares.
constexpr int64_t kFewestRows = 12;
constexpr int64_t kFewestRowsWithOverlap = 28;

// Every band of rows reads all the weights, so they must stay in L2.
int64_t most_weights(const Target& target) {
  return target.l2_bytes * 5 / 16 / int64_t{sizeof(float)};
}
// A smaller result is still in L1 for a step of its own.
int64_t fewest_for_function(const Target& target) {
  return target.l1_bytes / 2 / int64_t{sizeof(float)};
}

// Grows one chain, from its first node along values that nothing else reads.
class ChainBuilder {
 public:
  ChainBuilder(Graph& graph, const UseDef& uses, const Target& target, uint32_t first, Layer layer)
      : graph_(graph), uses_(uses), target_(target), result_(graph.nodes[first].outputs[0]) {
    layer.image = add_input(graph.nodes[first].inputs[layer.image]);
    // They keep their places among the inputs.
    for (size_t i = 1; i < layer.parts.size(); ++i) add_input(graph.nodes[first].inputs[i]);
    append(first, std::move(layer));
  }

  bool take_step() {
    if (chain_.layers.back().function) return false;
    uint32_t next = uses_.sole_consumer(result_);
    ValueId value = result_;
    const uint32_t view = is_reshape(next) ? next : UseDef::kNoNode;
    if (view != UseDef::kNoNode) {
      value = graph_.nodes[view].outputs[0];
      next = uses_.sole_consumer(value);
    }
    if (next == UseDef::kNoNode || graph_.nodes[next].outputs.size() != 1) return false;
    const NodeView node(graph_, graph_.nodes[next]);
    const bool clamps = !node.activation().is_identity();
    std::vector<LayerStep>& steps = chain_.layers.back().steps;
    if (steps.size() + (clamps ? 2 : 1) > kMaxSteps || node.output().type != DType::kFloat32 ||
        node.output().elements() != graph_[value].elements()) {
      return false;
    }
    const std::optional<LayerStep> step = as_step(node, value);
    if (!step) return false;
    steps.push_back(*step);
    if (clamps) steps.push_back({StepKind::kClamp, node.activation()});
    if (view != UseDef::kNoNode) members_.push_back(view);
    add_member(next);
    return true;
  }

  bool take_function(FunctionFinder& finder) {
    Layer& last = chain_.layers.back();
    if (last.function || channels() % kFunctionChannels != 0 ||
        graph_[result_].elements() < fewest_for_function(target_)) {
      return false;
    }
    std::optional<FunctionFinder::Function> found = finder.find(result_);
    if (!found) return false;
    last.function = std::move(found->region);
    for (const uint32_t node : found->nodes) add_member(node);
    return true;
  }

  bool take_layer() {
    const uint32_t next = uses_.sole_consumer(result_);
    if (next == UseDef::kNoNode) return false;
    std::optional<Layer> layer = as_layer({graph_, graph_.nodes[next]});
    if (!layer || graph_.nodes[next].inputs[layer->image] != result_ || !gains_from(*layer)) {
      return false;
    }
    append(next, std::move(*layer));
    return true;
  }

  // The chain takes the place of its last node, by when all its operands are there.
  void replace_nodes() {
    if (members_.size() == 1) return;
    Node node{.op = Op::FUSED, .inputs = inputs_, .outputs = {result_}};
    uint64_t flops = 0;
    for (const uint32_t member : members_) {
      flops += count_flops({graph_, graph_.nodes[member]});
      absorb(node, graph_.nodes[member]);
    }
    node.attributes = fused("f32 layers", flops, std::move(chain_));
    graph_.nodes[members_.back()] = std::move(node);
  }

 private:
  void add_member(uint32_t index) {
    members_.push_back(index);
    result_ = graph_.nodes[index].outputs[0];
  }

  size_t add_input(ValueId id) {
    inputs_.push_back(id);
    return inputs_.size() - 1;
  }

  void append(uint32_t index, Layer layer) {
    for (size_t* input : {&layer.filter, &layer.bias}) {
      if (*input != kNoInput) *input = add_input(graph_.nodes[index].inputs[*input]);
    }
    chain_.layers.push_back(std::move(layer));
    add_member(index);
  }

  bool gains_from(const Layer& next) const {
    const std::vector<Layer>& layers = chain_.layers;
    const Layer& last = layers.back();
    const ConvGeometry& g = last.geometry;
    int64_t weights = next.weights();
    for (const Layer& layer : layers) weights += layer.weights();
    if (layers.size() == kMaxLayers || weights > most_weights(target_) ||
        g.batch != next.geometry.batch || g.height.output != next.geometry.height.input ||
        last.output_row() != next.input_row()) {
      return false;
    }
    // Winograd's method works on blocks of its own.
    if (suits_winograd(last, target_)) return false;
    if (next.is_pointwise()) {
      // A pointwise layer that follows another is better off in front of its own depthwise one.
      return !last.is_pointwise() && g.height.output >= kFewestRows;
    }
    return next.kind == LayerKind::kDepthwise && last.kind != LayerKind::kJoin &&
           next.geometry.height.dilation == 1 && g.height.output >= kFewestRowsWithOverlap &&
           std::ranges::none_of(
               layers, [](const Layer& layer) { return layer.kind == LayerKind::kDepthwise; });
  }

  bool is_reshape(uint32_t index) const {
    if (index == UseDef::kNoNode || graph_.nodes[index].op != Op::VIEW) return false;
    const NodeView view(graph_, graph_.nodes[index]);
    return view.output().type == DType::kFloat32 &&
           view.output().elements() == view.input(0).elements();
  }

  int64_t channels() const { return chain_.layers.back().geometry.output_channels; }

  bool ends_in_channels(const Value& value) const {
    return value.rank() > 0 && value.shape.back() == channels();
  }

  // `value` is the input of the node that the chain gives.
  std::optional<LayerStep> as_step(const NodeView& node, ValueId value) {
    const auto& inputs = node.node().inputs;
    if (const auto bounds = clamp_of(node.op())) return LayerStep{StepKind::kClamp, *bounds};
    switch (node.op()) {
      case Op::HARD_SWISH: return LayerStep{StepKind::kHardSwish};
      case Op::LEAKY_RELU:
        return for_all_channels(StepKind::kPrelu, node.attributes<LeakyReluAttributes>().alpha);
      case Op::PRELU:
        return inputs[0] == value ? per_channel(StepKind::kPrelu, inputs[1]) : std::nullopt;
      case Op::ADD:
      case Op::MUL: {
        const StepKind kind = node.op() == Op::ADD ? StepKind::kAdd : StepKind::kMultiply;
        const ValueId other = inputs[inputs[0] == value ? 1 : 0];
        return graph_[other].elements() == graph_[value].elements() ? per_pixel(kind, other)
                                                                    : per_channel(kind, other);
      }
      default: return std::nullopt;
    }
  }

  LayerStep for_all_channels(StepKind kind, float number) {
    const std::vector<float> numbers(channels(), number);
    const ValueId id = graph_.add(small_constant(DType::kFloat32, {channels()}, numbers.data()));
    return {.kind = kind, .operand = add_input(id), .channels = channels()};
  }

  std::optional<LayerStep> per_channel(StepKind kind, ValueId id) {
    const Value& operand = graph_[id];
    if (operand.type != DType::kFloat32) return std::nullopt;
    if (operand.elements() == 1 && operand.is_constant()) {
      return for_all_channels(kind, *operand.as<float>());
    }
    if (operand.elements() != channels() || !ends_in_channels(operand)) return std::nullopt;
    return LayerStep{.kind = kind, .operand = add_input(id), .channels = channels()};
  }

  std::optional<LayerStep> per_pixel(StepKind kind, ValueId id) {
    if (graph_[id].type != DType::kFloat32) return std::nullopt;
    int64_t present = channels();
    if (kind == StepKind::kAdd && chain_.layers.back().kind != LayerKind::kUpConvolution &&
        only_appends_channels(id)) {
      members_.push_back(uses_.producer(id));
      id = graph_.nodes[members_.back()].inputs[0];
      present = graph_[id].shape.back();
    }
    return LayerStep{
        .kind = kind, .operand = add_input(id), .per_pixel = true, .channels = present};
  }

  // Whether the value comes from a PAD of that kind, which can go.
  bool only_appends_channels(ValueId id) const {
    const uint32_t producer = uses_.producer(id);
    if (producer == UseDef::kNoNode || graph_.nodes[producer].op != Op::PAD ||
        uses_.sole_consumer(id) == UseDef::kNoNode || !ends_in_channels(graph_[id])) {
      return false;
    }
    const NodeView pad(graph_, graph_.nodes[producer]);
    const Value& input = pad.input(0);
    return input.elements() > 0 && paddings_of(pad).before.back() == 0 &&
           input.elements() / input.shape.back() == graph_[id].elements() / channels();
  }

  Graph& graph_;
  const UseDef& uses_;
  const Target& target_;
  ValueId result_;
  LayerChain chain_;
  SmallVector<ValueId, 4> inputs_;
  std::vector<uint32_t> members_;
};

}  // namespace

void fuse_layers(Graph& graph, const PassContext& context) {
  const bool takes_steps = context.optimizations.enabled("f32-epilogues");
  const bool takes_layers = context.optimizations.enabled("f32-chains");
  const bool takes_matmuls = context.optimizations.enabled("f32-matmul");
  const bool takes_functions = takes_steps && context.optimizations.enabled("f32-functions");
  // The analysis of ranges in float16 follows one image into each chain.
  const bool takes_joins = takes_layers && context.optimizations.enabled("f32-joins") &&
                           context.optimizations.precision() != KEEL_PRECISION_FLOAT16;
  std::optional<UseDef> uses;
  std::optional<FunctionFinder> functions;
  for (uint32_t index = 0; index < graph.nodes.size(); ++index) {
    if (graph.nodes[index].op == Op::FULLY_CONNECTED && !takes_matmuls) continue;
    std::optional<Layer> layer = as_layer({graph, graph.nodes[index]});
    if (!layer && takes_joins) layer = as_join({graph, graph.nodes[index]});
    if (!layer) continue;
    const bool is_join = layer->kind == LayerKind::kJoin;
    if (!functions) functions.emplace(graph, uses.emplace(graph));
    ChainBuilder chain(graph, *uses, context.target, index, std::move(*layer));
    if (is_join && !chain.take_layer()) continue;
    while ((takes_steps && chain.take_step()) ||
           (takes_functions && chain.take_function(*functions)) ||
           (takes_layers && chain.take_layer())) {
    }
    chain.replace_nodes();
  }
}

}  // namespace keel::core
