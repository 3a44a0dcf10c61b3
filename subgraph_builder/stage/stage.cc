#include "subgraph_builder/stage/stage.h"

#include <algorithm>
#include <map>

#include "base/trace.h"
#include "subgraph_builder/ops/control_flow.h"
#include "subgraph_builder/ops/registry.h"
#include "subgraph_builder/ops/view.h"

namespace keel::core {

class StageCutter::Builder {
 public:
  Builder(StageCutter& cutter, PortReader read_port, ConstantFolder* folder)
      : cutter_(cutter), source_(cutter.source_), read_port_(read_port), folder_(folder) {}
  ~Builder() {
    for (const ValueId id : imported_) mapped(id) = ValueId::kNone;
    for (const ValueId id : produced_) mapped(id) = ValueId::kNone;
  }
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Stage build(size_t begin, size_t end) {
    reserve(begin);
    for (stage_.end = begin; stage_.end < end; ++stage_.end) {
      if (!cutter_.liveness_.runs[stage_.end]) continue;
      const Node& node = source_.nodes[stage_.end];
      try {
        if (!try_add(node)) break;
      } catch (const Error& error) {
        cutter_.description_.blame(node, error);
      }
    }
    for (const ValueId id : produced_) {
      if (cutter_.liveness_.is_needed_from(id, stage_.end)) write({.source = id}, mapped(id));
    }
    for (const auto& [handle, variable] : variables_) {
      if (variable.is_assigned) write({.variable = handle}, variable.value);
    }
    return std::move(stage_);
  }

 private:
  struct Variable {
    ValueId value;
    bool is_assigned;
  };

  ValueId& mapped(ValueId source) { return cutter_.mapped_[index_of(source)]; }
  Graph& graph() { return stage_.graph; }

  // Most graphs are one stage. The room that is not used is never touched.
  void reserve(size_t begin) {
    if (begin != 0) return;
    graph().nodes.reserve(source_.nodes.size());
    graph().values.reserve(source_.values.size() + source_.values.size() / 4);
    produced_.reserve(source_.nodes.size());
  }

  void write(Port port, ValueId value) {
    stage_.writes.push_back(port);
    graph().outputs.push_back(value);
  }

  ValueId read(Port port, const Value& now) {
    Value value = now;
    if (!value.is_constant()) value.data = nullptr;
    stage_.reads.push_back({port, value});
    const ValueId id = graph().add(std::move(value));
    if (!now.is_constant()) graph().inputs.push_back(id);
    return id;
  }

  ValueId import(ValueId source) {
    if (source == ValueId::kNone) return source;
    if (mapped(source) == ValueId::kNone) {
      imported_.push_back(source);
      const Port port{.source = source};
      mapped(source) = source_[source].is_constant() ? graph().add(source_[source])
                                                     : read(port, *read_port_(port));
    }
    return mapped(source);
  }

  void produce(ValueId source, ValueId value) {
    produced_.push_back(source);
    mapped(source) = value;
  }

  // False if the node is dynamic. The stage then does not depend on what only that node reads.
  bool try_add(const Node& node) {
    const size_t reads = stage_.reads.size();
    const size_t inputs = graph().inputs.size();
    if (add(node)) return true;
    stage_.reads.resize(reads);
    graph().inputs.resize(inputs);
    return false;
  }

  bool add(const Node& source) {
    if (source.op == Op::READ_VARIABLE || source.op == Op::ASSIGN_VARIABLE) {
      return add_variable_access(source);
    }
    if (source.op == Op::VIEW) {
      pass_on(import(source.inputs[0]), source.outputs[0]);
      return true;
    }
    if (definition_of(source).purity == Purity::kDynamic) return false;
    Node node = source;
    for (ValueId& id : node.inputs) id = import(id);
    for (ValueId& id : node.outputs) id = graph().add(source_[id]);
    try {
      infer_shapes(graph(), node);
    } catch (const ShapeNeedsData&) {
      return false;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) produce(source.outputs[i], node.outputs[i]);
    if (folder_ != nullptr && folder_->fold(graph(), node)) {
      stage_.folded.insert(stage_.folded.end(), node.origins.begin(), node.origins.end());
    } else {
      graph().nodes.push_back(std::move(node));
    }
    return true;
  }

  // Makes the source value `target` hold the bytes of `value`, in its own encoding.
  void pass_on(ValueId value, ValueId target) {
    if (!same_encoding(graph()[value], source_[target])) {
      Value other = source_[target];
      other.shape = graph()[value].shape;
      require(
          other.shape == source_[target].shape || !other.is_quantized() || other.is_per_tensor(),
          other, " does not fit its quantization scales");
      graph().nodes.push_back(make_view(value, graph().add(std::move(other))));
      value = graph().nodes.back().outputs[0];
    }
    produce(target, value);
  }

  // With a constant handle, a variable is an input of the stage and its last assignment an output.
  // Anything doubtful is left to the dynamic path, which reports it.
  bool add_variable_access(const Node& node) {
    if (std::ranges::count(node.inputs, ValueId::kNone) != 0) return false;
    const Value& handle = graph()[import(node.inputs[0])];
    const bool is_read = node.op == Op::READ_VARIABLE;
    const DType type = source_[is_read ? node.outputs[0] : node.inputs[1]].type;
    // Strings point at text that an assignment would free.
    if (!handle.is_constant() || !is_handle(handle) || type == DType::kString) return false;
    const Port port{.variable = *handle.as<int32_t>()};
    if (!is_read) {
      variables_[port.variable] = {import(node.inputs[1]), true};
      return true;
    }
    auto known = variables_.find(port.variable);
    if (known == variables_.end()) {
      const Value* now = read_port_(port);
      if (now == nullptr) return false;
      known = variables_.emplace(port.variable, Variable{read(port, *now), false}).first;
    }
    if (graph()[known->second.value].type != type) return false;
    pass_on(known->second.value, node.outputs[0]);
    return true;
  }

  StageCutter& cutter_;
  const Graph& source_;
  PortReader read_port_;
  ConstantFolder* folder_;
  Stage stage_;
  std::vector<ValueId> imported_;
  std::vector<ValueId> produced_;
  std::map<int32_t, Variable> variables_;
};

StageCutter::StageCutter(const ModelDescription& description, const Graph& source,
                         const Liveness& liveness)
    : description_(description),
      source_(source),
      liveness_(liveness),
      mapped_(source.values.size(), ValueId::kNone) {}

Stage StageCutter::cut(size_t begin, size_t end, PortReader read_port, ConstantFolder* folder) {
  const TraceZone zone("pass", "shapes and folding");
  return Builder(*this, read_port, folder).build(begin, end);
}

}  // namespace keel::core
