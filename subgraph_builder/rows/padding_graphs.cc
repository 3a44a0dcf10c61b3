#include "subgraph_builder/rows/padding_graphs.h"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "subgraph_builder/ops/indexing.h"
#include "subgraph_builder/passes/dead_code.h"
#include "subgraph_builder/rows/shortener.h"

namespace keel::core {
namespace {

ValueId as_float32(Graph& graph, ValueId id, bool ignores_scale = false) {
  if (graph[id].type == DType::kFloat32) return id;
  const bool is_scaled =
      !ignores_scale && graph[id].is_quantized() && kIntegerTypes.contains(graph[id].type);
  const ValueId converted = graph.add({.shape = graph[id].shape});
  graph.nodes.push_back(
      {.op = is_scaled ? Op::DEQUANTIZE : Op::CAST, .inputs = {id}, .outputs = {converted}});
  return converted;
}

// So that the graph keeps no folded weights alive.
void drop_unread_constants(Graph& graph) {
  const UseDef uses(graph);
  for (size_t i = 0; i < graph.values.size(); ++i) {
    if (graph.values[i].is_constant() && uses.consumers(static_cast<ValueId>(i)).empty())
      graph.values[i] = {};
  }
}

class ShortGraphWriter {
 public:
  ShortGraphWriter(const PaddingAnalysis& analysis, int64_t count)
      : analysis_(analysis),
        whole_(analysis.graph),
        count_(count),
        writer_(whole_),
        kept_(add_input(count)),
        places_(add_input(analysis.rules.positions)) {}

  Graph write() {
    for (size_t n = 0; n < whole_.nodes.size(); ++n) {
      const Node& node = whole_.nodes[n];
      auto inputs = node.inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] != ValueId::kNone) inputs[i] = in_form(inputs[i], analysis_.operands[n][i]);
      }
      for (const ValueId id : node.outputs)
        writer_.shorten(id, analysis_.short_axes[index_of(id)], count_);
      writer_.add(node, inputs);
    }
    for (size_t i = 0; i < whole_.outputs.size(); ++i) {
      const ValueId output = in_form(whole_.outputs[i], {});
      writer_.graph().outputs[i] = output;
    }
    return std::move(writer_.graph());
  }

 private:
  struct Form {
    Axes short_axes;
    ValueId id;
  };

  ValueId add_input(int64_t length) {
    Graph& graph = writer_.graph();
    return graph.inputs.emplace_back(graph.add({.type = DType::kInt32, .shape = {length}}));
  }

  // The value with just these axes short.
  ValueId in_form(ValueId id, const Axes& wanted) {
    const Axes& computed = analysis_.short_axes[index_of(id)];
    if (computed == wanted) return id;
    std::vector<Form>& forms = forms_[id];
    if (const auto known = std::ranges::find(forms, wanted, &Form::short_axes);
        known != forms.end())
      return known->id;
    Form form{computed, id};
    for (const Axis axis : computed) {
      if (!contains(wanted, axis)) expand(id, form, axis);
    }
    for (size_t i = wanted.size(); i-- > 0;) {
      if (!contains(computed, wanted[i])) take(id, form, wanted[i]);
    }
    form.id = writer_.reshape(form.id, shortened(whole_[id].shape, wanted, count_));
    return forms.emplace_back(std::move(form)).id;
  }

  void take(ValueId original, Form& form, Axis axis) {
    const Shape parts = around(whole_[original].shape, form.short_axes, count_, axis);
    form.id = gather(writer_.reshape(form.id, parts), kept_);
    insert(form.short_axes, axis);
  }

  // A row of the filler goes after the kept ones, and each position takes its own row or that.
  void expand(ValueId original, Form& form, Axis axis) {
    Shape parts = around(whole_[original].shape, form.short_axes, count_, axis);
    const ValueId rows = writer_.reshape(form.id, parts);
    const ValueId margins = writer_.integers({0, 0, 0, 1, 0, 0}, {3, 2});
    ++parts[1];
    const ValueId filler = analysis_.fillers[index_of(original)];
    const ValueId padded =
        filler == ValueId::kNone
            ? writer_.apply(Op::PAD, {rows, margins}, parts)
            : writer_.apply(Op::PADV2, {rows, margins, scalar_of(filler)}, parts);
    form.id = gather(padded, places_);
    form.short_axes.erase_at(std::ranges::find(form.short_axes, axis) - form.short_axes.begin());
  }

  ValueId gather(ValueId rows, ValueId indices) {
    Shape shape = writer_.graph()[rows].shape;
    shape[1] = writer_.graph()[indices].elements();
    return writer_.apply(Op::GATHER, {rows, indices}, shape, AxisAttributes{.axis = 1});
  }

  ValueId scalar_of(ValueId constant) {
    Value scalar = small_constant(whole_[constant].type, {}, whole_[constant].data);
    scalar.quantization = whole_[constant].quantization;
    return writer_.graph().add(std::move(scalar));
  }

  const PaddingAnalysis& analysis_;
  const Graph& whole_;
  int64_t count_;
  Shortener writer_;
  ValueId kept_;
  ValueId places_;
  std::unordered_map<ValueId, std::vector<Form>> forms_;
};

}  // namespace

Graph probe_graph(const PaddingAnalysis& analysis, const PassContext& context) {
  Graph graph = analysis.graph;
  graph.outputs.clear();
  for (const Demand& demand : analysis.rules.demands) {
    if (demand.kind != Demand::Kind::kAttention) {
      const bool is_stored = demand.kind == Demand::Kind::kIndices;  // A gather ignores a scale.
      graph.outputs.push_back(as_float32(graph, demand.source, is_stored));
      continue;
    }
    for (const bool is_greatest : {false, true})
      graph.outputs.push_back(as_float32(graph, add_logit_bound(graph, demand.chain, is_greatest)));
  }
  remove_dead_nodes(graph, context);
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == Op::REMOVED; });
  graph.nodes.shrink_to_fit();
  drop_unread_constants(graph);
  return graph;
}

Graph short_graph(const PaddingAnalysis& analysis, int64_t count) {
  return ShortGraphWriter(analysis, count).write();
}

}  // namespace keel::core
