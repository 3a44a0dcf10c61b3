#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "keel/keel.hpp"
#include "subgraph_builder/graph/op.h"
#include "subgraph_builder/tflite/schema_generated.h"
#include "tests/support/allocation_counter.h"

namespace keel {
namespace {

constexpr int32_t kPositions = 64;
constexpr int32_t kWidth = 16;

// softmax(queries * keys + mask) * values, with each of those an input.
flatbuffers::DetachedBuffer masked_attention() {
  flatbuffers::FlatBufferBuilder file;
  std::vector<flatbuffers::Offset<tflite::Tensor>> tensors;
  const auto add_tensor = [&](int32_t rows, int32_t columns) {
    const std::vector<int32_t> shape{1, rows, columns};
    tensors.push_back(tflite::CreateTensorDirect(file, &shape));
    return static_cast<int32_t>(tensors.size() - 1);
  };
  std::vector<flatbuffers::Offset<tflite::OperatorCode>> codes;
  std::vector<flatbuffers::Offset<tflite::Operator>> operators;
  const auto apply = [&](core::Op op, const std::vector<int32_t>& operands, int32_t columns) {
    const std::vector outputs{add_tensor(kPositions, columns)};
    const bool is_softmax = op == core::Op::SOFTMAX;
    operators.push_back(tflite::CreateOperatorDirect(
        file, codes.size(), &operands, &outputs,
        is_softmax ? tflite::BuiltinOptions::SoftmaxOptions : tflite::BuiltinOptions::NONE,
        is_softmax ? tflite::CreateSoftmaxOptions(file, 1).Union() : 0));
    codes.push_back(tflite::CreateOperatorCode(file, static_cast<int8_t>(op)));
    return outputs[0];
  };
  const std::vector inputs{add_tensor(1, kPositions), add_tensor(kPositions, kWidth),
                           add_tensor(kWidth, kPositions), add_tensor(kPositions, kWidth)};
  const int32_t scores = apply(core::Op::BATCH_MATMUL, {inputs[1], inputs[2]}, kPositions);
  const int32_t logits = apply(core::Op::ADD, {scores, inputs[0]}, kPositions);
  const int32_t weights = apply(core::Op::SOFTMAX, {logits}, kPositions);
  const std::vector outputs{apply(core::Op::BATCH_MATMUL, {weights, inputs[3]}, kWidth)};
  const std::vector subgraphs{
      tflite::CreateSubGraphDirect(file, &tensors, &inputs, &outputs, &operators)};
  tflite::FinishModelBuffer(file, tflite::CreateModelDirect(file, 3, &codes, &subgraphs));
  return file.Release();
}

class Padding : public testing::TestWithParam<keel_kernels> {};

TEST_P(Padding, RunsOfLengthsSeenBeforeAllocateNothing) {
  if (!test::can_count_allocations()) GTEST_SKIP() << "the allocator cannot be replaced here";
  const flatbuffers::DetachedBuffer file = masked_attention();
  Runner runner(Model::from_buffer(std::as_bytes(std::span(file.data(), file.size()))),
                {.threads = 1, .kernels = GetParam(), .skip_padding = "0"});
  const std::span<float> mask = runner.input_buffer<float>(0);
  for (size_t i = 1; i < 4; ++i) std::ranges::fill(runner.input_buffer<float>(i), 0.5F);
  const auto run_every_length = [&] {
    for (int32_t length = kPositions; length > 0; --length) {
      std::fill(std::fill_n(mask.begin(), length, 0.0F), mask.end(), -1e9F);
      runner.run();
    }
  };
  run_every_length();
  EXPECT_EQ(test::count_allocations(run_every_length), 0U);
  EXPECT_EQ(runner.padding().computed_positions, 4);
  EXPECT_FLOAT_EQ(runner.output(0).values<float>()[kWidth - 1], 0.5F);
  EXPECT_EQ(runner.output(0).values<float>()[kWidth], 0);
}

INSTANTIATE_TEST_SUITE_P(Kernels, Padding,
                         testing::Values(KEEL_KERNELS_KEEL, KEEL_KERNELS_XNNPACK));

}  // namespace
}  // namespace keel
