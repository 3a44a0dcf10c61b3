#include "src/kernels/reference/embedding.h"

#include <algorithm>
#include <cmath>

#include "src/kernels/elements.h"
#include "subgraph_builder/graph/narrow_float.h"
#include "subgraph_builder/ops/indexing.h"
#include "subgraph_builder/ops/operands.h"

namespace keel::core {
namespace {

using DequantizeRun = void (*)(const std::byte* table, int64_t first, int64_t count, float scale,
                               float zero_point, float* output);

// The table holds integers of `kBits` bits, with the signedness of `Stored`.
template <typename Stored, int kBits = 8 * sizeof(Stored)>
void dequantize_run(const std::byte* table, int64_t first, int64_t count, float scale,
                    float zero_point, float* output) {
  constexpr int kSpareBits = 8 * sizeof(Stored) - kBits;
  constexpr uint64_t kPerUnit = 8 * sizeof(Stored) / kBits;
  const auto* stored = reinterpret_cast<const Stored*>(table);
  for (int64_t i = 0; i < count; ++i) {
    const auto position = static_cast<uint64_t>(first + i);
    const auto raised = static_cast<Stored>(stored[position / kPerUnit]
                                            << (kSpareBits - position % kPerUnit * kBits));
    output[i] = (static_cast<float>(raised >> kSpareBits) - zero_point) * scale;
  }
}

DequantizeRun choose_dequantize_run(const Value& table) {
  switch (table.type) {
    case DType::kInt2: return dequantize_run<int8_t, 2>;
    case DType::kInt4: return dequantize_run<int8_t, 4>;
    case DType::kUint4: return dequantize_run<uint8_t, 4>;
    case DType::kInt16: return dequantize_run<int16_t>;
    // Old converters gave symmetric int8 tables the type uint8.
    case DType::kUint8:
      return table.zero_point() == 0 ? dequantize_run<int8_t> : dequantize_run<uint8_t>;
    default: return dequantize_run<int8_t>;
  }
}

// How many consecutive elements share a scale.
int64_t scale_span(const Value& table) {
  const Quantization& q = *table.quantization;
  if (q.kind == Quantization::Kind::kBlockwise) return q.block_size;
  return table.is_per_tensor() ? table.elements() : inner_size(table.shape, q.axis);
}

Kernel dequantizing_lookup(const KernelRequest& node) {
  const Value& table = node.input(1);
  if (table.type == node.output().type) return {};
  const GatherGeometry g = gather_geometry(node);
  const bool narrows = node.output().type == DType::kFloat16;
  const auto look_up = [g, narrows, q = table.quantization, span = scale_span(table),
                        dequantize = choose_dequantize_run(table), index_type = node.input(0).type](
                           const KernelCall& call, int64_t i, size_t thread) {
    const int64_t start =
        checked_index(load_integer(index_type, call.input(0), i), g.limit) * g.inner;
    float* const row = narrows ? reinterpret_cast<float*>(call.scratch) + thread * g.inner
                               : call.output<float>() + i * g.inner;
    size_t group = start / span % q->scales.size();
    int64_t count = span - start % span;
    for (int64_t done = 0; done < g.inner; done += std::exchange(count, span)) {
      dequantize(call.input(1), start + done, std::min(count, g.inner - done), q->scales[group],
                 static_cast<float>(q->zero_points[group]), row + done);
      if (++group == q->scales.size()) group = 0;
    }
    if (narrows)
      std::transform(row, row + g.inner, call.output<Float16>() + i * g.inner,
                     [](float x) { return Float16(x); });
  };
  return {.run =
              [g, look_up](const KernelCall& call) {
                call.threads.parallel_for(g.count, 4 * g.inner,
                                          [&](int64_t begin, int64_t end, size_t thread) {
                                            for (int64_t i = begin; i < end; ++i)
                                              look_up(call, i, thread);
                                          });
              },
          .scratch_bytes = narrows ? node.threads.size() * g.inner * sizeof(float) : 0};
}

// Sums weighted rows into bags: all coordinates of a row but the last name its bag.
Kernel sparse_lookup(const KernelRequest& node) {
  const Shape& table = node.input(4).shape;
  const int64_t depth = node.input(1).shape[1];
  const Shape grid = dimensions(node.output().shape, 0, depth - 1);
  const int64_t bags = product(grid);
  const int64_t width = inner_size(table, 0);
  const BagDivisor divisor = node.attributes<BagDivisor>();
  return {.run =
              [=, count = node.input(0).elements(), row_type = node.input(0).type,
               coordinate_type = node.input(1).type](const KernelCall& call) {
                float* const output = call.output<float>();
                float* const totals = reinterpret_cast<float*>(call.scratch);
                bool* const used = reinterpret_cast<bool*>(totals + bags);
                std::fill_n(output, bags * width, 0.0F);
                std::fill_n(totals, bags, 0.0F);
                std::fill_n(used, bags, false);
                for (int64_t i = 0; i < count; ++i) {
                  int64_t bag = 0;
                  for (int64_t axis = 0; axis + 1 < depth; ++axis) {
                    bag = bag * grid[axis] +
                          checked_index(
                              load_integer(coordinate_type, call.input(1), i * depth + axis),
                              grid[axis]);
                  }
                  const float* row =
                      call.input<float>(4) +
                      checked_index(load_integer(row_type, call.input(0), i), table[0]) * width;
                  const float weight = call.input<float>(3)[i];
                  for (int64_t j = 0; j < width; ++j) output[bag * width + j] += row[j] * weight;
                  totals[bag] += divisor == BagDivisor::kNormOfWeights ? weight * weight : weight;
                  used[bag] = true;
                }
                for (int64_t bag = 0; bag < bags && divisor != BagDivisor::kOne; ++bag) {
                  if (!used[bag]) continue;
                  const float total =
                      divisor == BagDivisor::kNormOfWeights ? std::sqrt(totals[bag]) : totals[bag];
                  for (int64_t j = 0; j < width; ++j) output[bag * width + j] /= total;
                }
              },
          .scratch_bytes = bags * (sizeof(float) + sizeof(bool))};
}

}  // namespace

void add_embedding_kernels(KernelRegistry& registry) {
  registry.add_reference({Op::EMBEDDING_LOOKUP}, dequantizing_lookup);
  registry.add_reference({Op::EMBEDDING_LOOKUP_SPARSE}, sparse_lookup);
}

}  // namespace keel::core
