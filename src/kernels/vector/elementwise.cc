// Selects, comparisons, tables, and the arithmetic that XNNPACK lacks or gets wrong.
#include <algorithm>
#include <numeric>
#include <optional>

#include "src/kernels/common/vector_values.h"
#include "src/kernels/common/wide_operation.h"
#include "src/kernels/vector/block_functions.h"
#include "src/kernels/vector/families.h"

namespace keel::core {
namespace {

// Whether the node gives the same result on the stored numbers as on those that they stand for.
bool ignores_scales(const NodeView& node) {
  if (node.op() == Op::CAST || !has_scaled_operands(node)) return true;
  if (node.op() == Op::SELECT || node.op() == Op::SELECT_V2) return selects_stored_values(node);
  if (node.input_count() != 2) return false;
  const Value& first = node.input(0);
  if (!same_encoding(first, node.input(1)) || first.scale() <= 0) return false;
  const bool picks_one = node.op() == Op::MAXIMUM || node.op() == Op::MINIMUM;
  return picks_one ? same_encoding(first, node.output()) : node.output().type == DType::kBool;
}

Kernel on_stored_values(const KernelRequest& node) {
  if (!node.activation().is_identity() || !ignores_scales(node)) return {};
  const DType type = node.input(node.input_count() - 1).type;
  const VectorFunction function = find_vector_function(node.op(), type, node.output().type);
  if (function == nullptr) return {};
  const bool is_costly = node.op() == Op::LOG || node.op() == Op::RSQRT || node.op() == Op::SQRT ||
                         node.op() == Op::COMPLEX_ABS;
  return broadcast_kernel(node, is_costly ? 16 : static_cast<int64_t>(element_bytes(type)),
                          function);
}

Kernel by_byte_table(const KernelRequest& node) {
  const VectorLookup look_up = find_vector_lookup();
  if (look_up == nullptr) return {};
  const std::optional<ByteTable> table = byte_table(node);
  if (!table) return {};
  return broadcast_kernel(
      node, 4, [look_up, table = *table](const ElementBlock& block) { look_up(table, block); });
}

// For a costly function of 16-bit elements. Filling the table takes as long as a few runs would.
Kernel by_word_table(const KernelRequest& node) {
  constexpr int64_t kEntries = 1 << 16;
  constexpr int64_t kFewestElements = kEntries / 16;
  const Value& input = node.input(0);
  if (element_bytes(input.type) != 2 || input.elements() < kFewestElements) return {};
  const bool approximate = node.op() == Op::GELU && node.attributes<GeluAttributes>().approximate;
  const Digest key = digest_of("word table")
                         .with(node.op(), approximate, fingerprint(input.like({})),
                               fingerprint(node.output().like({})));
  const Weights table = node.weights.find_or_create(
      key, WeightCache::Kind::kPacked, kEntries * sizeof(uint16_t), [&](std::byte* bytes) {
        auto* entries = reinterpret_cast<uint16_t*>(bytes);
        std::iota(entries, entries + kEntries, 0);
        elementwise_function(node)({{entries}, entries, kEntries});
      });
  return broadcast_kernel(node, 8, [table](const ElementBlock& block) {
    const auto* words = static_cast<const uint16_t*>(block.inputs[0]);
    std::transform(words, words + block.count, static_cast<uint16_t*>(block.output),
                   [entries = table.as<uint16_t>()](uint16_t word) { return entries[word]; });
  });
}

// Quantized and 16-bit float operands, where converting them is most of the work.
Kernel through_float(const KernelRequest& node) {
  constexpr TypeSet kNarrowFloats{DType::kFloat16, DType::kBFloat16};
  const Value& input = node.input(0);
  if (!has_scaled_operands(node) && !kNarrowFloats.contains(input.type)) return {};
  if (!VectorReader::takes(input) || !VectorWriter::takes(node.output())) return {};
  if (node.input_count() == 1 && element_bytes(input.type) == 1) return {};  // A table is faster.
  return broadcast_kernel(node, 12, WideOperation<float, VectorReader, VectorWriter>(node, true));
}

}  // namespace

void add_simd_elementwise_kernels(KernelRegistry& registry) {
  using enum Op;
  const auto unary = {ABS,        CEIL,  COS,      ELU, EXP,  FLOOR,  GELU,        HARD_SWISH,
                      LEAKY_RELU, LOG,   LOGISTIC, NEG, RELU, RELU6,  RELU_0_TO_1, RELU_N1_TO_1,
                      ROUND,      RSQRT, SIGN,     SIN, SQRT, SQUARE, TANH};
  const auto binary = {ADD,       SUB,     MUL,           MAXIMUM, MINIMUM,   EQUAL,
                       NOT_EQUAL, GREATER, GREATER_EQUAL, LESS,    LESS_EQUAL};
  registry.add_simd(binary, on_stored_values);
  registry.add_simd({CAST, COMPLEX_ABS, LOG, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, RSQRT, SELECT,
                     SELECT_V2, SQRT},
                    on_stored_values);
  registry.add_simd(unary, by_byte_table);
  registry.add_tuned({HARD_SWISH, LOGISTIC, TANH}, by_byte_table, "simd");
  registry.add_simd({COS, ELU, EXP, GELU, LOG, LOGISTIC, SIN, TANH}, by_word_table);
  registry.add_simd(unary, through_float);
  registry.add_simd(binary, through_float);
  registry.add_simd({DIV, PRELU, SQUARED_DIFFERENCE}, through_float);
}

}  // namespace keel::core
