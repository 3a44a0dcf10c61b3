#include "src/kernels/reference/movement.h"

#include <vector>

#include "src/kernels/elements.h"
#include "src/kernels/move_plans.h"
#include "src/kernels/requantize.h"
#include "src/kernels/type_dispatch.h"
#include "subgraph_builder/ops/layout.h"

namespace keel::core {
namespace {

template <typename T>
Kernel requantizing_join(const NodeView& node) {
  struct Part {
    CopyLoops loops;  // Rows, and the elements of a row.
    float ratio;
    int32_t zero_point;
  };
  const Value& output = node.output();
  std::vector<Part> parts;
  for (const Move& move : plan_moves(node).moves) {
    const Value& encoding =
        node.input(move.input).is_per_tensor() ? node.input(move.input) : output;
    parts.push_back({move.loops, encoding.scale() / output.scale(), encoding.zero_point()});
  }
  return {[parts = std::move(parts), requantize = Requantizer::of(output)](const KernelCall& call) {
    for (size_t i = 0; i < parts.size(); ++i) {
      const Part& part = parts[i];
      const CopyAxis rows = part.loops.axes[0];
      for (int64_t row = 0; row < rows.size; ++row) {
        const T* source = call.input<T>(i) + row * rows.from;
        T* target = call.output<T>() + part.loops.to + row * rows.to;
        for (int64_t j = 0; j < rows.from; ++j) {
          const auto steps = static_cast<float>(int64_t{source[j]} - part.zero_point);
          target[j] = static_cast<T>(requantize(steps * part.ratio));
        }
      }
    }
  }};
}

Kernel movement(const KernelRequest& node) {
  if (!join_requantizes(node)) return move_kernel(node, plan_moves(node), choose_plain_routine);
  return visit_type<int8_t, uint8_t, int16_t>(
      node.output().type, [&]<typename T>() { return requantizing_join<T>(node); });
}

Kernel reverse_sequence(const KernelRequest& node) {
  const auto& attributes = node.attributes<ReverseSequenceAttributes>();
  const Shape& shape = node.input(0).shape;
  const size_t batch_axis = normalize_axis(attributes.batch_axis, shape.size());
  const size_t time_axis = normalize_axis(attributes.sequence_axis, shape.size());
  const int64_t batch_stride = inner_size(shape, batch_axis);
  const int64_t time_stride = inner_size(shape, time_axis);
  const int64_t run = std::min(batch_stride, time_stride);
  return {[=, elements = product(shape), type = node.output().type,
           length_type = node.input(1).type](const KernelCall& call) {
    clear_spare_bits(type, elements, call.output());
    for (int64_t to = 0; to < elements; to += run) {
      const int64_t length =
          load_integer(length_type, call.input(1), to / batch_stride % shape[batch_axis]);
      if (length < 0 || length > shape[time_axis]) {
        fail(KEEL_RUN_FAILED, "length ", length, " is out of range for sequences of ",
             shape[time_axis]);
      }
      const int64_t time = to / time_stride % shape[time_axis];
      const int64_t from = time < length ? to + (length - 1 - 2 * time) * time_stride : to;
      copy_elements(type, call.input(0), from, call.output(), to, run);
    }
  }};
}

}  // namespace

void add_movement_kernels(KernelRegistry& registry) {
  registry.add_reference(kMovingOps, movement);
  registry.add_reference({Op::REVERSE_SEQUENCE}, reverse_sequence);
}

}  // namespace keel::core
