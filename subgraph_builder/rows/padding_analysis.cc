#include "subgraph_builder/rows/padding_analysis.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/custom_attention.h"
#include "subgraph_builder/ops/indexing.h"
#include "subgraph_builder/ops/normalization.h"
#include "subgraph_builder/ops/registry.h"
#include "subgraph_builder/passes/custom_attention.h"
#include "subgraph_builder/passes/dead_code.h"
#include "subgraph_builder/rows/fillers.h"
#include "subgraph_builder/rows/shortener.h"

namespace keel::core {
namespace {

// Indices reach the run as floats.
constexpr int64_t kLargestExactIndex = int64_t{1} << 24;
// exp(-gap) is below the least normal float, or far below any step of a quantized probability.
constexpr float kFloatGap = 88;
constexpr float kQuantizedGap = 24;
// Each distinct mask costs memory, and time on every run. Layers usually share one or two.
constexpr int64_t kMostLargeMasks = 4;
constexpr int64_t kSmallMaskElements = int64_t{1} << 20;

constexpr const char* kMixes = "mixes positions, with no mask that hides the padded ones";
constexpr const char* kManyMasks = "adds another large mask to those that each run would examine";

bool is_square_softmax(const NodeView& node) {
  if (node.op() != Op::SOFTMAX || node.output().rank() < 2) return false;
  const Shape& shape = node.output().shape;
  return shape.back() > kFewestKeptPositions && shape.back() == shape[shape.size() - 2] &&
         node.output().elements() != 0;
}

// Gives each output of a SPLIT or an UNPACK a slice of its own.
Graph with_single_slices(const Graph& graph) {
  Shortener writer(graph);
  for (const Node& node : graph.nodes) {
    const bool is_split = node.op == Op::SPLIT || node.op == Op::SPLIT_V || node.op == Op::UNPACK;
    const auto is_empty = [&](ValueId id) { return graph[id].elements() == 0; };
    const auto boxes = is_split && std::ranges::none_of(node.outputs, is_empty)
                           ? sliced_boxes({graph, node})
                           : std::nullopt;
    if (!boxes) writer.add(node, node.inputs);
    for (size_t i = 0; boxes && i < boxes->size(); ++i)
      writer.add_slice(node.inputs[sliced_input(node.op)], (*boxes)[i], node.outputs[i],
                       node.origins);
  }
  return std::move(writer.graph());
}

// Whether it does much more than touch its operands once. An outer product does not.
bool is_costly(const NodeView& node) {
  if (node.op() == Op::SOFTMAX || node.op() == Op::CUSTOM) return true;
  if (node.output_count() == 0) return false;
  const bool is_product = node.op() == Op::BATCH_MATMUL || node.op() == Op::FULLY_CONNECTED;
  auto touched = static_cast<uint64_t>(node.output().elements());
  if (!is_product && node.has_input(0)) touched += static_cast<uint64_t>(node.input(0).elements());
  return count_flops(node) > 2 * touched;
}

bool are_disjoint(const Axes& axes) {
  return std::ranges::adjacent_find(axes, [](Axis inner, Axis outer) {
           return outer.stride % (inner.stride * inner.length) != 0;
         }) == axes.end();
}

class Analyzer {
 public:
  Analyzer(PaddingAnalysis& result, const PaddingPermission& permission)
      : result_(result),
        rules_(result.rules),
        graph_(result.graph),
        permission_(permission),
        uses_(graph_),
        facts_(graph_.values.size()),
        is_cheap_(graph_.values.size(), true) {
    result.short_axes.resize(graph_.values.size());
    result.operands.resize(graph_.nodes.size());
  }

  void run() {
    describe_inputs();
    for (size_t n = 0; n < graph_.nodes.size(); ++n) {
      if (!visit(n)) return block(graph_.nodes[n], kMixes);
      if (mask_elements_ > kMostLargeMasks * std::max(largest_mask_, kSmallMaskElements))
        return block(graph_.nodes[n], kManyMasks);
    }
    if (rules_.positions == 0 || !admit_outputs() || !demands_depend_on_inputs()) return;
    shorten_early_nodes();
    settle_rules();
    result_.state = KEEL_PADDING_SKIPPED;
    result_.reason = rules_.padded_outputs.empty() ? "no output depends on a padded position"
                                                   : "results at padded positions are zeros";
  }

 private:
  struct Facts {
    bool follows_attention = false;  // It depends on masked attention.
    bool depends_on_named_mask = false;
    bool may_be_masked = false;
    ValueId input = ValueId::kNone;  // One that it depends on.
    std::optional<Axis> sequence;
    std::optional<Filler> filler;
    // Short axes that began at an attention without the named mask, such as a decoder's positions
    // beside those of its encoder.
    Axes other_positions;
  };

  Facts& facts(ValueId id) { return facts_[index_of(id)]; }
  Axes& short_axes(ValueId id) { return result_.short_axes[index_of(id)]; }
  bool is_short(ValueId id) { return id != ValueId::kNone && !short_axes(id).empty(); }

  void describe_inputs() {
    const auto is_batch = [&](ValueId id) { return graph_[id].rank() >= 2; };
    // Other inputs, such as position ids, may serve the whole batch.
    if (permission_.mask != ValueId::kNone && is_batch(permission_.mask)) {
      rules_.sequences = std::max<int64_t>(graph_[permission_.mask].shape[0], 1);
    } else if (const auto first = std::ranges::find_if(graph_.inputs, is_batch);
               first != graph_.inputs.end()) {
      rules_.sequences = std::max<int64_t>(graph_[*first].shape[0], 1);
    }
    for (const ValueId id : graph_.inputs) {
      facts(id).input = id;
      facts(id).depends_on_named_mask = id == permission_.mask;
      const Shape& shape = graph_[id].shape;
      if (rules_.sequences > 1 && is_batch(id) && shape[0] == rules_.sequences &&
          product(shape) != 0)
        facts(id).sequence = Axis{inner_size(shape, 0), shape[0]};
    }
  }

  // False if the node stands in the way.
  bool visit(size_t n) {
    const NodeView node(graph_, graph_.nodes[n]);
    const AxisLinks links(node);
    inherit_facts(node, links);
    if (node.op() == Op::SOFTMAX && admit_masked_softmax(n, links)) return true;
    const auto& inputs = node.node().inputs;
    if (std::ranges::none_of(inputs, [&](ValueId id) { return is_short(id); })) return true;

    Axes output;
    std::vector<Axes>& operands = result_.operands[n];
    operands.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!is_short(inputs[i])) continue;
      for (const Axis axis : short_axes(inputs[i])) {
        if (const std::optional<Axis> moved = links.forward(i, axis)) {
          insert(output, *moved);
          if (contains(facts(inputs[i]).other_positions, axis))
            insert(facts(node.node().outputs[0]).other_positions, *moved);
        } else if (!admit_end_of_axis(node, links, i, axis, operands)) {
          return false;
        }
      }
    }
    if (output.size() > 2 || !are_disjoint(output) || !add_operand_axes(links, output, operands))
      return false;
    if (output.empty()) return true;
    short_axes(node.node().outputs[0]) = output;
    find_filler(node, links);
    return true;
  }

  static bool add_operand_axes(const AxisLinks& links, const Axes& output,
                               std::vector<Axes>& operands) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const std::optional<Axes> axes = links.backward(i, output);
      if (!axes) return false;
      for (const Axis axis : *axes) insert(operands[i], axis);
      if (!are_disjoint(operands[i])) return false;
    }
    return true;
  }

  void inherit_facts(const NodeView& node, const AxisLinks& links) {
    Facts all{.sequence = follow_sequences(node, links)};
    bool is_cheap = !is_costly(node);
    for (const ValueId id : node.node().inputs) {
      if (id == ValueId::kNone) continue;
      is_cheap = is_cheap && is_cheap_[index_of(id)];
      all.follows_attention |= facts(id).follows_attention;
      all.depends_on_named_mask |= facts(id).depends_on_named_mask;
      all.may_be_masked |= facts(id).may_be_masked;
      if (all.input == ValueId::kNone) all.input = facts(id).input;
    }
    all.may_be_masked = !is_cheap && may_be_masked(node, is_cheap_, all.may_be_masked);
    for (const ValueId id : node.node().outputs) {
      facts(id) = all;
      is_cheap_[index_of(id)] = is_cheap;
    }
  }

  // Each sequence has its own needed positions only while no node mixes those of short values.
  std::optional<Axis> follow_sequences(const NodeView& node, const AxisLinks& links) {
    if (rules_.sequences == 1) return std::nullopt;
    std::optional<Axis> of_short;
    std::optional<Axis> of_any;
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (!node.has_input(i)) continue;
      const ValueId id = node.node().inputs[i];
      const auto moved = facts(id).sequence ? links.forward(i, *facts(id).sequence) : std::nullopt;
      if (!of_any) of_any = moved;
      if (!is_short(id)) continue;
      const auto stays = [&](Axis axis) {
        return links.forward(i, axis) || links.is_summed(i, axis);
      };
      if (std::ranges::none_of(short_axes(id), stays)) continue;
      if (!moved || (of_short && of_short != moved)) rules_.sequences = 1;
      of_short = moved;
    }
    return of_short ? of_short : of_any;
  }

  // The first square softmax with a mask defines the positions.
  bool admit_masked_softmax(size_t n, const AxisLinks& links) {
    const NodeView node(graph_, graph_.nodes[n]);
    const ValueId logits = node.node().inputs[0];
    const ValueId weights = node.node().outputs[0];
    const Axis keys{1, node.output().shape.back()};
    Axes axes = short_axes(logits);
    if (axes.empty()) {
      if (!is_square_softmax(node) || (rules_.positions != 0 && rules_.positions != keys.length))
        return false;
      axes = {keys, {keys.length, keys.length}};
    }
    const float beta = node.attributes<SoftmaxAttributes>().beta;
    if (axes[0] != keys || !(beta > 0) || (axes.size() == 2 && !links.forward(0, axes[1])))
      return false;
    std::optional<MaskChain> chain = find_mask_chain(graph_, uses_, is_cheap_, logits);
    if (!chain || facts(chain->scores).may_be_masked || !locate(chain->scores_shape, axes.back()))
      return false;
    const auto in_mask = [&](Axis axis) {
      return axis_before_broadcast(chain->mask_shape, chain->scores_shape, axis);
    };
    if (!in_mask(keys)) return false;

    const std::optional<Axis> sequence = facts(weights).sequence;
    if (!sequence || !locate(chain->scores_shape, *sequence) || contains(axes, *sequence) ||
        sequence->stride < keys.length || !are_disjoint(with(axes, *sequence))) {
      rules_.sequences = 1;
    }
    rules_.positions = keys.length;
    rules_.is_always_needed.resize(keys.length);
    const bool marks_padding = note_mask_inputs(*chain);
    add_attention({.kind = Demand::Kind::kAttention,
                   .elements = product(chain->mask_shape),
                   .position = keys,
                   .sequence = sequence ? in_mask(*sequence) : std::nullopt,
                   .chain = *chain,
                   .has_queries = axes.size() == 2,
                   .query = axes.size() == 2 ? in_mask(axes[1]) : std::nullopt,
                   .gap = (node.output().is_quantized() ? kQuantizedGap : kFloatGap) / beta,
                   .marks_padding = marks_padding});
    facts(weights).other_positions =
        is_short(logits) || marks_padding ? facts(logits).other_positions : axes;
    result_.operands[n] = {axes};
    short_axes(weights) = axes;
    facts(weights).follows_attention = true;
    facts(weights).filler = Filler{.axis = keys};
    return true;
  }

  static Axes with(Axes axes, Axis axis) {
    insert(axes, axis);
    return axes;
  }

  // Returns whether the named mask is among them.
  bool note_mask_inputs(const MaskChain& chain) {
    bool has_named_mask = false;
    for (const auto& [index, scores_input] : chain.steps) {
      const auto& inputs = graph_.nodes[index].inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (i == scores_input) continue;
        has_named_mask |= facts(inputs[i]).depends_on_named_mask;
        if (result_.mask_input == ValueId::kNone) result_.mask_input = facts(inputs[i]).input;
      }
    }
    if (has_named_mask) result_.mask_input = permission_.mask;
    return has_named_mask;
  }

  void add_attention(Demand demand) {
    const Digest digest = digest_of_chain(graph_, demand.chain)
                              .with(demand.has_queries, demand.query.value_or(Axis{}).stride,
                                    demand.sequence.value_or(Axis{}).stride, demand.gap);
    if (!known_chains_.insert(digest).second) return;
    mask_elements_ += demand.elements;
    largest_mask_ = std::max(largest_mask_, demand.elements);
    rules_.demands.push_back(std::move(demand));
  }

  // A bias for each pair of patches, as in a vision transformer, looks like a constant mask.
  bool demands_depend_on_inputs() {
    return result_.mask_input != ValueId::kNone ||
           std::ranges::any_of(rules_.demands, [&](const Demand& demand) {
             return demand.source != ValueId::kNone && facts(demand.source).input != ValueId::kNone;
           });
  }

  void find_filler(const NodeView& node, const AxisLinks& links) {
    const ValueId output = node.node().outputs[0];
    const auto filler_of = [&](size_t input) { return facts(node.node().inputs[input]).filler; };
    facts(output).filler = derive_filler(
        {node, links, short_axes(output), facts(output).sequence, filler_of, is_cheap_});
  }

  // From here on, the graph counts on what the value holds at positions that are not needed.
  void rely_on(Filler& filler) {
    if (filler.condition) rules_.demands.push_back(*std::exchange(filler.condition, nullptr));
  }

  Filler* filler_along(ValueId id, Axis axis) {
    std::optional<Filler>& filler = facts(id).filler;
    return filler && filler->axis == axis ? &*filler : nullptr;
  }

  // For a short axis of an input that the output lacks. Unless this adds it to `operands`, the
  // input is first expanded to its whole length.
  bool admit_end_of_axis(const NodeView& node, const AxisLinks& links, size_t input, Axis axis,
                         std::vector<Axes>& operands) {
    if (links.is_summed(input, axis) && admit_sum(node, links, input, axis, operands)) return true;
    const std::optional<Box> box = input == 0 ? copied_box(node) : std::nullopt;
    if (box && admit_slice(node.input(0).shape, *box, axis, operands[0])) return true;
    if (Filler* filler = filler_along(node.node().inputs[input], axis)) {
      rely_on(*filler);
      return true;
    }
    return admit_gather(node, input, axis);
  }

  bool admit_sum(const NodeView& node, const AxisLinks& links, size_t input, Axis axis,
                 std::vector<Axes>& operands) {
    const auto zeros_in = [&](size_t operand, Axis along) {
      Filler* filler = filler_along(node.node().inputs[operand], along);
      return filler != nullptr && filler->constant == ValueId::kNone ? filler : nullptr;
    };
    Filler* zeros = zeros_in(input, axis);
    if (node.op() != Op::SUM) {
      const size_t other = 1 - input;
      const std::optional<Axis> other_axis = links.summed_with(input, axis);
      if (!other_axis) return false;
      Filler* other_zeros = zeros_in(other, *other_axis);
      if (zeros == nullptr || (other_zeros != nullptr && !other_zeros->condition))
        zeros = other_zeros;
      const ValueId weights = node.node().inputs[other];
      if (zeros == nullptr && (!is_cheap_[index_of(weights)] || graph_[weights].is_constant()))
        return false;
      if (zeros == nullptr) {
        rules_.demands.push_back(demand_on_operand(Demand::Kind::kNonZero, node, links, other,
                                                   *other_axis,
                                                   facts(node.node().outputs[0]).sequence));
      }
      insert(operands[other], *other_axis);
    } else if (zeros == nullptr) {
      return false;
    }
    if (zeros != nullptr) rely_on(*zeros);
    insert(operands[input], axis);
    return true;
  }

  bool admit_slice(const Shape& shape, const Box& box, Axis axis, Axes& operand) {
    const std::optional<AxisPlace> place = locate(shape, axis);
    if (!place) return false;
    const size_t d = place->dimension;
    const Axis along{place->step, axis.length};
    const int64_t last = box.begin[d] + (box.size[d] - 1) * box.step[d];
    // The kept positions are in order, so a few at the start stay where they are.
    const bool is_at_start =
        shape[d] == along.stride * along.length && along.index_of(last) < kFewestKeptPositions;
    std::vector<bool> needed = rules_.is_always_needed;
    if (is_at_start) std::fill_n(needed.begin(), along.index_of(last) + 1, true);
    for (int64_t i = box.begin[d]; i <= last; i += box.step[d]) needed[along.index_of(i)] = true;
    if (2 * std::count(needed.begin(), needed.end(), true) > axis.length) return false;
    rules_.is_always_needed = std::move(needed);
    if (is_at_start) insert(operand, axis);
    return true;
  }

  bool admit_gather(const NodeView& node, size_t input, Axis axis) {
    const bool has_coordinates = node.op() == Op::GATHER_ND;
    const size_t table = node.op() == Op::EMBEDDING_LOOKUP ? 1 : 0;
    if ((!has_coordinates && node.op() != Op::GATHER && table == 0) || input != table) return false;
    const ValueId indices = node.node().inputs[1 - table];
    const Shape& shape = node.input(table).shape;
    const std::optional<AxisPlace> place = locate(shape, axis);
    if (!place || !is_cheap_[index_of(indices)] || graph_[indices].elements() == 0 ||
        shape[place->dimension] > kLargestExactIndex) {
      return false;
    }
    Demand demand{.kind = Demand::Kind::kIndices,
                  .elements = graph_[indices].elements(),
                  .position = {place->step, axis.length},
                  .source = indices};
    if (has_coordinates) {
      demand.coordinate = static_cast<int64_t>(place->dimension);
      demand.coordinates = graph_[indices].shape.back();
      if (demand.coordinate >= demand.coordinates) return false;
    } else if (const GatherGeometry g = gather_geometry(node);
               inner_size(shape, place->dimension) != g.inner ||
               shape[place->dimension] != g.limit) {
      return false;
    }
    rules_.demands.push_back(std::move(demand));
    return true;
  }

  void block(const Node& node, const char* reason) {
    // A constant mask, as of a causal or a windowed model, tells of no padding.
    if (result_.mask_input == ValueId::kNone && permission_.mask == ValueId::kNone) return;
    result_.state = KEEL_PADDING_BLOCKED;
    result_.reason = reason;
    if (!node.origins.empty()) result_.obstacle = node.origins.front();
  }

  bool admit_outputs() {
    const bool is_permitted = std::ranges::any_of(rules_.demands, &Demand::marks_padding);
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const ValueId id = graph_.outputs[i];
      if (!is_short(id)) continue;
      Filler* filler = filler_along(id, short_axes(id)[0]);
      const Node& writer = graph_.nodes[uses_.producer(id)];
      if (is_permitted && permission_.is_a_result[i] && facts(id).depends_on_named_mask &&
          facts(id).other_positions.empty()) {
        rules_.padded_outputs.push_back(
            {i, graph_[id].like(graph_[id].shape), short_axes(id), facts(id).sequence});
      } else if (filler != nullptr && short_axes(id).size() == 1) {
        rely_on(*filler);
      } else if (!permission_.is_a_result[i]) {
        block(writer, "gives every position to the model's state, or to a dynamic operator");
        return false;
      } else if (permission_.mask != ValueId::kNone) {
        block(writer,
              "has a row for each position, but their first attention does not use that mask");
        return false;
      } else {
        needs_option_ = true;
      }
    }
    if (!needs_option_) return true;
    if (result_.mask_input == ValueId::kNone) return false;
    result_.state = KEEL_PADDING_NEEDS_OPTION;
    result_.reason = "an output has a row for each position, the padded ones too";
    return false;
  }

  // A node before the first attention is short if all its readers take it so, along the same axes.
  void shorten_early_nodes() {
    std::vector<std::optional<Axes>> taken(graph_.values.size());
    for (const ValueId id : graph_.outputs) taken[index_of(id)] = Axes();
    for (size_t n = graph_.nodes.size(); n-- > 0;) {
      const Node& node = graph_.nodes[n];
      std::vector<Axes>& operands = result_.operands[n];
      operands.resize(node.inputs.size());
      if (node.outputs.size() == 1 && !node.inputs.empty() &&
          !facts(node.outputs[0]).follows_attention) {
        const Axes output = taken[index_of(node.outputs[0])].value_or(Axes());
        if (!output.empty() && add_operand_axes(AxisLinks({graph_, node}), output, operands)) {
          short_axes(node.outputs[0]) = output;
        } else {
          operands.assign(operands.size(), {});
        }
      }
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] == ValueId::kNone) continue;
        std::optional<Axes>& axes = taken[index_of(node.inputs[i])];
        axes = !axes || *axes == operands[i] ? operands[i] : Axes();
      }
    }
  }

  void settle_rules() {
    for (const Facts& each : facts_)
      result_.fillers.push_back(each.filler ? each.filler->constant : ValueId::kNone);
    if (rules_.sequences > 1) return;
    for (Demand& demand : rules_.demands) demand.sequence.reset();
    for (PaddedOutput& output : rules_.padded_outputs) output.sequence.reset();
  }

  PaddingAnalysis& result_;
  PositionRules& rules_;
  const Graph& graph_;
  const PaddingPermission& permission_;
  UseDef uses_;
  std::vector<Facts> facts_;    // By value.
  std::vector<bool> is_cheap_;  // By value: no costly node leads to it.
  std::unordered_set<Digest, Digest::Hash> known_chains_;
  int64_t mask_elements_ = 0;  // Of all those chains.
  int64_t largest_mask_ = 0;
  bool needs_option_ = false;
};

}  // namespace

bool may_have_masked_attention(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return is_square_softmax({graph, node}) ||
           find_custom<CustomAttentionAttributes>(node) != nullptr;
  });
}

PaddingAnalysis analyze_padding(Graph graph, const PaddingPermission& permission,
                                const PassContext& context) {
  if (context.optimizations.enabled("custom-attention")) expand_custom_attention(graph, context);
  PaddingAnalysis analysis{.graph = with_single_slices(graph)};
  remove_dead_nodes(analysis.graph, context);
  std::erase_if(analysis.graph.nodes, [](const Node& node) { return node.op == Op::REMOVED; });
  Analyzer(analysis, permission).run();
  return analysis;
}

}  // namespace keel::core
