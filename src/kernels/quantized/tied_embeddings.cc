#include "src/kernels/quantized/tied_embeddings.h"

#include <optional>

#include "src/kernels/common/elements.h"
#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/gemm/low_bit.h"
#include "src/kernels/quantized/kernels.h"
#include "src/kernels/quantized/low_bit_weights.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/registry.h"

namespace keel::core {
namespace {

using gemm::GemmType;

// The details of the fused node, whose operands are those of the lookup.
struct TiedLookup {
  gemm::RhsFormat format;
};

// The table as the B of a dynamic-range layer. Nothing unless it is symmetric.
std::optional<gemm::RhsFormat> format_of(const Value& table) {
  if (const std::optional<gemm::RhsFormat> low_bit = quantized::low_bit_format(table)) {
    return low_bit->has_zero_points ? std::nullopt : low_bit;
  }
  const std::optional<quantized::Encoding> encoding = quantized::filter_encoding(table);
  if (table.type != DType::kInt8 || table.is_blockwise() || !encoding || table.zero_point() != 0 ||
      table.quantization->axis != 0) {
    return std::nullopt;
  }
  return gemm::RhsFormat{.k = table.shape[1],
                         .n = table.shape[0],
                         .stride = table.shape[1],
                         .transposed = true,
                         .type = GemmType::kDynamicInt8,
                         .element = table.type,
                         .encoding = *encoding};
}

// Whether one of Keel's kernels gets the layer that multiplies by the table.
bool is_multiplied_by_keel(const Value& table, const PassContext& context) {
  const int64_t rows = table.constant->most_rows;
  Graph graph;
  const Node layer{.op = Op::FULLY_CONNECTED,
                   .inputs = {graph.add({.shape = {rows, table.shape[1]}}), graph.add(table)},
                   .outputs = {graph.add({.shape = {rows, table.shape[0]}})},
                   .attributes = FullyConnectedAttributes{}};
  return fits_quantized_block({graph, layer}, context);
}

std::optional<TiedLookup> as_tied_lookup(const NodeView& node, const PassContext& context) {
  if (node.op() != Op::EMBEDDING_LOOKUP || node.output().type != DType::kFloat32) return {};
  const Value& table = node.input(1);
  if (!table.is_constant() || table.constant->most_rows == 0 || !table.is_quantized() ||
      table.rank() != 2 || table.elements() == 0) {
    return {};
  }
  const std::optional<gemm::RhsFormat> format = format_of(table);
  if (!format || !is_multiplied_by_keel(table, context)) return {};
  // One that reads the file in place has nothing to unpack, and shares the table that way.
  const gemm::Microkernel* microkernel =
      gemm::choose_microkernel(context.target, *format, table.constant->most_rows);
  if (microkernel == nullptr || microkernel->rhs.unpack == nullptr) return {};
  return TiedLookup{*format};
}

class PackedTable {
 public:
  PackedTable(const KernelRequest& node, const gemm::RhsFormat& format)
      : config_(node, format, node.input(1).constant->most_rows),
        packed_(is_low_bit() ? quantized::pack_low_bit_weights(node, config_, node.input(1))
                             : gemm::pack_constant(node, config_, node.input(1))),
        scales_(node.input(1).quantization->scales) {}

  // `steps` is scratch memory for a row.
  void read(int64_t row, int8_t* steps, float* reals) const {
    config_.microkernel->rhs.unpack(config_, packed_.data(), row, steps);
    if (is_low_bit()) {
      gemm::dequantize_low_bit_column(config_, packed_.data(), row, steps, reals);
      return;
    }
    const float scale = scales_[scales_.size() == 1 ? 0 : row];
    for (int64_t k = 0; k < config_.b.k; ++k) reals[k] = static_cast<float>(steps[k]) * scale;
  }

 private:
  bool is_low_bit() const { return config_.b.type == GemmType::kDynamicLowBit; }

  gemm::Config config_;
  Weights packed_;
  Scales scales_;
};

}  // namespace

void tie_embeddings(Graph& graph, const PassContext& context) {
  if (!context.optimizations.enabled("quantized-gemm")) return;
  for (Node& node : graph.nodes) {
    const std::optional<TiedLookup> lookup = as_tied_lookup({graph, node}, context);
    if (!lookup) continue;
    node.attributes = fused("tied lookup", count_flops({graph, node}), *lookup);
    node.op = Op::FUSED;
  }
}

Kernel tied_lookup(const KernelRequest& node) {
  const auto* lookup = find_fused<TiedLookup>(node.node());
  if (lookup == nullptr) return {};
  const int64_t width = lookup->format.k;
  ScratchLayout scratch;
  const auto steps = scratch.add<int8_t>(width, node.threads.size());
  auto run = [table = PackedTable(node, lookup->format), steps, width, rows = lookup->format.n,
              count = node.input(0).elements(),
              index_type = node.input(0).type](const KernelCall& call) {
    constexpr int64_t kWorkPerWeight = 32;
    const auto look_up = [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t i = begin; i < end; ++i) {
        table.read(checked_index(load_integer(index_type, call.input(0), i), rows),
                   steps.in(call, thread), call.output<float>() + i * width);
      }
    };
    call.threads.parallel_for(count, kWorkPerWeight * width, look_up);
  };
  return {.run = std::move(run),
          .name = "tied_lookup",
          .scratch_bytes = scratch.bytes(),
          .packed_inputs = input_bit(1)};
}

}  // namespace keel::core
