#include "src/kernels/f32/matmul.h"

#include <vector>

#include "src/kernels/common/matmul_batches.h"
#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/f32/layer_chain.h"
#include "src/kernels/gemm/gemm.h"
#include "subgraph_builder/ops/matmul.h"

namespace keel::core::f32 {
namespace {

// How a GEMM gets at its B.
enum class Access : uint8_t {
  kPrepacked,
  kPackedEachRun,
  kInPlace,  // Too few rows of A to be worth packing for.
  kSwapped,  // One row of A and a transposed B: the rows of that, times A as one column.
};

constexpr int64_t kFewestRowsToPack = 24;

struct MatMulShape {
  MatMulBatches batches;
  gemm::RhsFormat format;
  // For a transposed A, each of whose elements is a segment of its own.
  std::vector<int64_t> a_segments;
};

struct MatMul : MatMulShape {
  Clamp activation;
  Access access;
  gemm::Config config;
  bool batches_in_parallel;
  Weights constant;
  ScratchArray<std::byte> packed;
  ScratchArray<std::byte> scratch;

  void run(const KernelCall& call) const {
    if (!batches_in_parallel) {
      for (int64_t i = 0; i < batches.count; ++i) run_batch(call, i, 0, &call.threads);
      return;
    }
    const int64_t work = 2 * batches.m * format.k * format.n;
    call.threads.parallel_for(batches.count, work, [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t i = begin; i < end; ++i) run_batch(call, i, thread, nullptr);
    });
  }

  void run_batch(const KernelCall& call, int64_t batch, size_t thread, ThreadPool* threads) const {
    const int64_t k = format.k;
    const int64_t n = format.n;
    const int64_t rows = batches.m;
    const MatMulBatches::Operands matrices = batches.operands(batch);
    const float* a = call.input<float>(0) + matrices.a * rows * k;
    const float* bias = call.input_count > 2 ? call.input<float>(2) : nullptr;
    gemm::Gemm operands{.config = config,
                        .m = rows,
                        .a = {a, k, k},
                        .c = call.output<float>() + batch * rows * n,
                        .c_stride = n,
                        .epilogue = Epilogue(bias),
                        .scratch = scratch.in(call, thread)};
    if (!a_segments.empty()) operands.a = {.data = a, .stride = 1, .k = 1, .segments = a_segments};
    const auto b = [&] { return call.input<float>(1) + matrices.b * k * n; };
    switch (access) {
      case Access::kPrepacked:
        operands.b = constant.data() + matrices.b * config.matrix_bytes;
        break;
      case Access::kPackedEachRun:
        gemm::pack(config, b(), packed.in(call, thread), threads);
        operands.b = packed.in(call, thread);
        break;
      case Access::kInPlace: operands.b = b(); break;
      case Access::kSwapped:
        operands.m = n;
        operands.a = {b(), k, k};
        operands.b = a;
        operands.c_stride = 1;
        operands.epilogue = bias != nullptr ? Epilogue().add(bias, 1, 1) : Epilogue();
        break;
    }
    operands.epilogue.clamp(activation);
    if (threads != nullptr) {
      gemm::multiply(operands, *threads);
    } else {
      gemm::multiply(operands);
    }
  }
};

MatMulShape describe_fully_connected(const NodeView& node) {
  const int64_t columns = node.input(1).shape[0];
  const int64_t k = node.input(1).shape[1];
  return {{node.output().elements() / columns, k, columns}, {k, columns, k, true}};
}

MatMulShape describe_batch_matmul(const NodeView& node) {
  const MatMulBatches batches = MatMulBatches::of(node);
  MatMulShape m{batches,
                {batches.k, batches.n, node.input(1).shape.back(),
                 node.attributes<BatchMatMulAttributes>().transpose_b}};
  if (batches.has_transposed_a) {
    m.format.segments = batches.k;
    for (int64_t i = 0; i < batches.k; ++i) m.a_segments.push_back(i * batches.m);
  }
  return m;
}

Access choose_access(const MatMulShape& m, const Value& b) {
  if (b.is_constant()) return Access::kPrepacked;
  if (m.format.transposed) return m.batches.m == 1 ? Access::kSwapped : Access::kPackedEachRun;
  return m.batches.m < kFewestRowsToPack ? Access::kInPlace : Access::kPackedEachRun;
}

}  // namespace

Kernel matmul(const KernelRequest& node) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && node.input(i).type != DType::kFloat32) return {};
  }
  if (node.output().type != DType::kFloat32) return {};
  const bool batched = node.op() == Op::BATCH_MATMUL;
  if (!batched && node.attributes<FullyConnectedAttributes>().shuffled_weights) return {};
  if (batched && node.attributes<BatchMatMulAttributes>().transpose_a &&
      node.input(0).shape[node.input(0).rank() - 2] > kLongestTable) {
    return {};
  }

  MatMulShape shape = batched ? describe_batch_matmul(node) : describe_fully_connected(node);
  const Value& b = node.input(1);
  const Access access = choose_access(shape, b);
  gemm::RhsFormat format = shape.format;
  format.in_place = access == Access::kInPlace || access == Access::kSwapped;
  if (access == Access::kSwapped) format.n = 1;
  if (access == Access::kPrepacked && b.elements() == format.k * format.n) {
    format.type = gemm::float_type_for(node, format);
  }
  const gemm::Config config(node, format,
                            access == Access::kSwapped ? shape.format.n : shape.batches.m);
  const auto threads = static_cast<int64_t>(node.threads.size());
  const bool in_parallel = shape.batches.are_shared_out(threads);
  MatMul m{std::move(shape), node.activation(), access, config, in_parallel};
  Kernel kernel{.name = "f32 matmul", .tunable = config.tunable()};
  ScratchLayout scratch;
  m.scratch = scratch.add<std::byte>(static_cast<int64_t>(config.scratch_bytes), threads);
  if (access == Access::kPrepacked) {
    m.constant = gemm::pack_constant(node, config, b);
    kernel.packed_inputs = input_bit(1);
  } else if (access == Access::kPackedEachRun) {
    m.packed = scratch.add<std::byte>(config.matrix_bytes, in_parallel ? threads : 1);
  }
  kernel.scratch_bytes = scratch.bytes();
  kernel.run = [m = std::move(m)](const KernelCall& call) { m.run(call); };
  return kernel;
}

}  // namespace keel::core::f32
