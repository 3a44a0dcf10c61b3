#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "subgraph_builder/rows/axis_links.h"

namespace keel::core {

// `shape` with only `count` indices along each of the axes, which must lie within its dimensions.
Shape shortened(Shape shape, const Axes& axes, int64_t count);

// The same elements as [outer, length, inner] around `axis`, which need not be one of `axes`.
Shape around(const Shape& shape, const Axes& axes, int64_t count, Axis axis);

// Writes a copy of a graph in which some values have fewer indices along some axes. The values keep
// their ids, and the nodes are added one at a time.
class Shortener {
 public:
  explicit Shortener(const Graph& whole);

  Graph& graph() { return graph_; }

  void shorten(ValueId id, const Axes& axes, int64_t count);

  // Adds a node of the whole graph, whose output has its final shape, with other inputs.
  void add(const Node& node, std::span<const ValueId> inputs);
  void add_slice(ValueId input, const Box& box, ValueId output, const Origins& origins);

  // Adds a node whose output has the encoding of its first input, and returns that output.
  ValueId apply(Op op, std::initializer_list<ValueId> inputs, Shape shape,
                Attributes attributes = {});
  ValueId reshape(ValueId input, Shape shape);
  // A constant of int32.
  ValueId integers(const Shape& numbers, Shape shape);

 private:
  ValueId integers(const Shape& numbers) { return integers(numbers, {std::ssize(numbers)}); }

  const Graph& whole_;
  Graph graph_;
};

}  // namespace keel::core
