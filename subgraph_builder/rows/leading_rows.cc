#include "subgraph_builder/rows/leading_rows.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "subgraph_builder/rows/shortener.h"

namespace keel::core {
namespace {

class LeadingRows {
 public:
  LeadingRows(const Graph& whole, std::span<const TokenInput> inputs, int64_t count)
      : whole_(whole), count_(count), writer_(whole), axes_(whole.values.size()) {
    for (const TokenInput& input : inputs) insert(axes_[index_of(input.value)], input.axis);
  }

  std::optional<Graph> rewrite() && {
    for (const Node& node : whole_.nodes) {
      if (!add(node)) return std::nullopt;
    }
    if (std::ranges::any_of(whole_.outputs, [&](ValueId id) { return has_tokens(id); })) return {};
    return std::move(writer_.graph());
  }

 private:
  bool has_tokens(ValueId id) const { return id != ValueId::kNone && !axes_[index_of(id)].empty(); }

  bool add(const Node& node) {
    if (std::ranges::none_of(node.inputs, [&](ValueId id) { return has_tokens(id); })) {
      writer_.add(node, node.inputs);
      return true;
    }
    return add_by_row(node) || add_repetition(node) || add_reader_of_rows(node);
  }

  // A node that computes each token's row from that token's rows.
  bool add_by_row(const Node& node) {
    const AxisLinks links({whole_, node});
    Axes results;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == ValueId::kNone) continue;
      for (const Axis axis : axes_[index_of(node.inputs[i])]) {
        const std::optional<Axis> moved = links.forward(i, axis);
        if (!moved) return false;
        insert(results, *moved);
      }
    }
    if (results.size() != 1) return false;
    auto inputs = node.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == ValueId::kNone) continue;
      const std::optional<Axes> needed = links.backward(i, results);
      if (!needed || (has_tokens(inputs[i]) && *needed != axes_[index_of(inputs[i])])) return false;
      if (!needed->empty()) inputs[i] = first_rows(inputs[i], needed->front(), node.origins);
    }
    axes_[index_of(node.outputs[0])] = results;
    writer_.shorten(node.outputs[0], results, count_);
    writer_.add(node, inputs);
    return true;
  }

  // Blocks of rows one after another, as a mask is repeated for the heads that share their keys.
  bool add_repetition(const Node& node) {
    if ((node.op != Op::CONCATENATION && node.op != Op::TILE) || !has_tokens(node.inputs[0]))
      return false;
    const Axes axes = axes_[index_of(node.inputs[0])];
    const Shape& result = whole_[node.outputs[0]].shape;
    auto inputs = node.inputs;
    for (ValueId& id : std::span(inputs).first(node.op == Op::TILE ? 1 : inputs.size())) {
      const std::optional<AxisPlace> place = locate(whole_[id].shape, axes[0]);
      if (axes_[index_of(id)] != axes || !place ||
          inner_size(whole_[id].shape, place->dimension) != inner_size(result, place->dimension)) {
        return false;
      }
      id = first_rows(id, axes[0], node.origins);
    }
    axes_[index_of(node.outputs[0])] = axes;
    writer_.shorten(node.outputs[0], axes, count_);
    writer_.add(node, inputs);
    return true;
  }

  // The update of a cache, or a slice of the first rows, which tells where that update starts.
  bool add_reader_of_rows(const Node& node) {
    const size_t read = node.op == Op::DYNAMIC_UPDATE_SLICE ? 1 : 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (has_tokens(node.inputs[i]) != (i == read)) return false;
    }
    const Shape& shape = whole_[node.inputs[read]].shape;
    const Axis axis = axes_[index_of(node.inputs[read])].front();
    const std::optional<AxisPlace> place = locate(shape, axis);
    if (!place || shape[place->dimension] != axis.length) return false;
    if (node.op != Op::DYNAMIC_UPDATE_SLICE) {
      const std::optional<Box> box = copied_box({whole_, node});
      const size_t d = place->dimension;
      if (!box || box->begin[d] + (box->size[d] - 1) * box->step[d] >= count_) return false;
    }
    auto inputs = node.inputs;
    inputs[read] = first_rows(inputs[read], axis, node.origins);
    writer_.add(node, inputs);
    return true;
  }

  // What the graph is given, and its constants, are whole, and are cut once for all their readers.
  ValueId first_rows(ValueId id, Axis axis, const Origins& origins) {
    const Value& value = whole_[id];
    if (writer_.graph()[id].shape != value.shape) return id;
    const auto [part, is_new] = parts_.try_emplace({id, axis});
    if (!is_new) return part->second;
    part->second = writer_.graph().add(value.like(shortened(value.shape, {axis}, count_)));
    const Shape parts = around(value.shape, {}, 0, axis);
    writer_.add_slice(writer_.reshape(id, parts),
                      {{0, 0, 0}, {parts[0], count_, parts[2]}, {1, 1, 1}}, part->second, origins);
    return part->second;
  }

  const Graph& whole_;
  int64_t count_;
  Shortener writer_;
  std::vector<Axes> axes_;  // By value: where it has the tokens. At most one.
  std::map<std::pair<ValueId, Axis>, ValueId> parts_;
};

}  // namespace

std::optional<Graph> leading_rows(const Graph& whole, std::span<const TokenInput> inputs,
                                  int64_t count) {
  const auto can_be_cut = [&](const TokenInput& input) {
    return count < input.axis.length && locate(whole[input.value].shape, input.axis);
  };
  if (!std::ranges::all_of(inputs, can_be_cut)) return std::nullopt;
  return LeadingRows(whole, inputs, count).rewrite();
}

}  // namespace keel::core
