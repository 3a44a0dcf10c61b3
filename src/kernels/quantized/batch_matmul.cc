#include "src/kernels/quantized/batch_matmul.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "src/kernels/common/matmul_batches.h"
#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/gemm/gemm.h"
#include "src/kernels/quantized/dynamic_quantization.h"
#include "src/kernels/quantized/output_scaling.h"
#include "subgraph_builder/ops/matmul.h"

namespace keel::core::quantized {
namespace {

using gemm::GemmType;

// Nothing unless the GEMM takes the node.
std::optional<gemm::RhsFormat> format_of(const NodeView& node, const MatMulBatches& batches) {
  const Value& b = node.input(1);
  const std::optional<GemmType> type = OutputScaling::type_for(node);
  if (!type || element_bits(b.type) != 8 || b.is_blockwise() ||
      batches.k > INT32_MAX / (255 * 255)) {
    return std::nullopt;
  }
  const std::optional<Encoding> encoding = b.is_constant() ? filter_encoding(b) : Encoding::of(b);
  // A B that changes is an activation, which a float model does not expect to round the other one.
  if (!encoding || (type == GemmType::kDynamicInt8 && !b.is_constant()) ||
      (type == GemmType::kInt8 && !ChannelScaling::of(node, batches.k))) {
    return std::nullopt;
  }
  const bool transposed = node.attributes<BatchMatMulAttributes>().transpose_b;
  return gemm::RhsFormat{.k = batches.k,
                         .n = batches.n,
                         .stride = transposed ? batches.k : batches.n,
                         .transposed = transposed,
                         .type = *type,
                         .element = b.type,
                         .encoding = *encoding};
}

// From K x M to M x K.
template <typename T>
void transpose(const std::byte* source, int64_t m, int64_t k, std::byte* target) {
  constexpr int64_t kBand = 16;  // Rows read together, so that each line written is used whole.
  const auto* from = reinterpret_cast<const T*>(source);
  auto* to = reinterpret_cast<T*>(target);
  for (int64_t band = 0; band < k; band += kBand) {
    const int64_t end = std::min(band + kBand, k);
    for (int64_t row = 0; row < m; ++row) {
      for (int64_t i = band; i < end; ++i) to[row * k + i] = from[i * m + row];
    }
  }
}

class BatchMatMul {
 public:
  BatchMatMul(const KernelRequest& node, MatMulBatches batches, const gemm::RhsFormat& format,
              ScratchLayout& scratch)
      : batches_(std::move(batches)),
        config_(node.input(1).is_constant()
                    ? gemm::constant_config(node, format, batches_.m, node.input(1))
                    : gemm::Config(node, format, batches_.m)),
        scaling_(node, format),
        encoding_(Encoding::of(node.input(0)).value_or(Encoding{})),
        element_bytes_(static_cast<int64_t>(element_bytes(node.input(0).type))),
        are_shared_out_(batches_.are_shared_out(static_cast<int64_t>(node.threads.size()))) {
    const size_t copies = are_shared_out_ ? node.threads.size() : 1;
    const int64_t a_elements = batches_.m * batches_.k;
    gemm_scratch_ =
        scratch.add<std::byte>(static_cast<int64_t>(config_.scratch_bytes), node.threads.size());
    if (batches_.has_transposed_a) {
      transposed_ = scratch.add<std::byte>(a_elements * element_bytes_ + kTailPadding, copies);
    }
    if (is_dynamic()) {
      quantized_ = scratch.add<uint8_t>(a_elements + kTailPadding, copies);
      encodings_ = scratch.add<Encoding>(batches_.m, copies);
    }
    if (node.input(1).is_constant()) {
      pack_constant(node);
    } else {
      packed_ = scratch.add<std::byte>(gemm::packed_integer_bytes(config_), copies);
    }
  }

  const char* name() const {
    if (is_dynamic()) return "dynamic_int8_matmul";
    return config_.b.type == GemmType::kInt16 ? "int16_matmul" : "int8_matmul";
  }
  uint64_t packed_inputs() const { return constant_ && config_.packs_b ? input_bit(1) : 0; }

  void operator()(const KernelCall& call) const {
    if (!are_shared_out_) return run_batches(call, {0, batches_.count}, 0);
    const int64_t packing = constant_ ? 0 : 4 * batches_.k * batches_.n;
    call.threads.parallel_for(batches_.count, config_.work + packing,
                              [&](int64_t begin, int64_t end, size_t thread) {
                                run_batches(call, {begin, end}, thread);
                              });
  }

 private:
  struct Rhs {
    const std::byte* data;
    const int32_t* initial_sums;
  };

  bool is_dynamic() const { return config_.b.type == GemmType::kDynamicInt8; }

  void pack_constant(const KernelRequest& node) {
    constant_ = gemm::pack_constant(node, config_, node.input(1));
    // The matrices are packed like the groups of one B.
    gemm::Config grouped = config_;
    grouped.b.groups = node.input(1).elements() / batches_.k / batches_.n;
    initial_sums_ = gemm::initial_sums(grouped, constant_, scaling_.input_zero_point());
  }

  gemm::Lhs prepare_a(const KernelCall& call, int64_t matrix, size_t thread) const {
    const int64_t m = batches_.m;
    const int64_t k = batches_.k;
    const std::byte* data = call.input(0) + matrix * m * k * element_bytes_;
    if (batches_.has_transposed_a) {
      const auto copy = element_bytes_ == 1   ? transpose<uint8_t>
                        : element_bytes_ == 2 ? transpose<int16_t>
                                              : transpose<float>;
      copy(data, m, k, transposed_.in(call, thread));
      data = transposed_.in(call, thread);
    }
    if (!is_dynamic()) {
      return {.data = data, .stride = k, .k = k, .line_rows = m, .encodings = &encoding_};
    }
    quantize_rows(reinterpret_cast<const float*>(data), m, k, encodings_.in(call, thread),
                  quantized_.in(call, thread));
    return {.data = quantized_.in(call, thread),
            .stride = k,
            .k = k,
            .line_rows = 1,
            .line_stride = k,
            .image_lines = 1,
            .image_stride = k,
            .encodings = encodings_.in(call, thread)};
  }

  Rhs prepare_b(const KernelCall& call, int64_t matrix, size_t thread) const {
    const auto stored = [&] { return call.input(1) + matrix * batches_.k * batches_.n; };
    if (constant_) {
      return {config_.packs_b ? constant_.data() + matrix * config_.matrix_bytes : stored(),
              initial_sums_.data() + matrix * batches_.n};
    }
    std::byte* packed = packed_.in(call, thread);
    return {config_.packs_b ? packed : stored(),
            gemm::pack_integers(config_, stored(), scaling_.input_zero_point(), packed)};
  }

  // An operand that is broadcast is prepared once for all the neighbours that take it.
  void run_batches(const KernelCall& call, gemm::IndexRange range, size_t thread) const {
    MatMulBatches::Operands ready{-1, -1};
    gemm::Lhs a{};
    Rhs b{};
    for (int64_t batch = range.begin; batch < range.end; ++batch) {
      const MatMulBatches::Operands needed = batches_.operands(batch);
      if (needed.a != ready.a) a = prepare_a(call, needed.a, thread);
      if (needed.b != ready.b) b = prepare_b(call, needed.b, thread);
      ready = needed;
      const gemm::IntegerEpilogue epilogue = scaling_.epilogue(b.initial_sums);
      const gemm::Gemm operands{
          .config = config_,
          .m = batches_.m,
          .a = a,
          .b = b.data,
          .c = call.output() + batch * batches_.m * batches_.n * element_bytes_,
          .c_stride = batches_.n,
          .integer_epilogue = &epilogue,
          .scratch = gemm_scratch_.in(call, thread)};
      if (are_shared_out_) {
        gemm::multiply(operands);
      } else {
        gemm::multiply(operands, call.threads);
      }
    }
  }

  MatMulBatches batches_;
  gemm::Config config_;
  OutputScaling scaling_;
  Encoding encoding_;      // Of an A of bytes.
  int64_t element_bytes_;  // Of A and of the result.
  bool are_shared_out_;
  Weights constant_;  // Empty if each run packs B.
  std::vector<int32_t> initial_sums_;
  ScratchArray<std::byte> gemm_scratch_;
  ScratchArray<std::byte> transposed_;
  ScratchArray<uint8_t> quantized_;
  ScratchArray<Encoding> encodings_;
  ScratchArray<std::byte> packed_;
};

}  // namespace

Kernel batch_matmul(const KernelRequest& node) {
  if (has_empty_input(node) || node.output().elements() == 0) return {};
  MatMulBatches batches = MatMulBatches::of(node);
  const std::optional<gemm::RhsFormat> format = format_of(node, batches);
  if (!format) return {};
  ScratchLayout scratch;
  BatchMatMul product(node, std::move(batches), *format, scratch);
  Kernel kernel{.name = product.name(),
                .scratch_bytes = scratch.bytes(),
                .packed_inputs = product.packed_inputs()};
  kernel.run = std::move(product);
  return kernel;
}

}  // namespace keel::core::quantized
