// The runtime needs no flatbuffer: these models are built in memory, with weights from two sources.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "base/platform/file.h"
#include "keel/keel.hpp"
#include "src/api/handles.h"
#include "subgraph_builder/ops/matmul.h"

namespace keel::core {
namespace {

using testing::Each;
using testing::HasSubstr;
using RunnerHandle = std::unique_ptr<keel_runner, void (*)(keel_runner*)>;

constexpr int64_t kSize = 64;

// Tensor 0 is the input. Operator i multiplies it by tensor 1 + i, and gives tensor 3 + i.
class TwoProducts final : public ModelDescription {
 public:
  TwoProducts() {
    add_subgraph(2, kNames.size());
    add_signature({"both", 0, {{"x", 0}}, {{"first", 3}, {"second", 4}}});
  }

  keel_subgraph_info subgraph_info(size_t /*subgraph*/) const override {
    return {.name = "main",
            .tensor_count = kNames.size(),
            .operator_count = 2,
            .input_count = 1,
            .inputs = kOperands[0].data(),
            .output_count = 2,
            .outputs = kResults.data()};
  }
  keel_operator_info operator_info(keel_id id) const override {
    return {.type = "Linear",
            .input_count = 2,
            .inputs = kOperands[id.index].data(),
            .output_count = 1,
            .outputs = &kResults[id.index]};
  }
  const char* tensor_name(keel_id id) const override { return kNames[id.index]; }

 private:
  static constexpr std::array kNames{"input", "weights0", "weights1", "result0", "result1"};
  static constexpr std::array<std::array<int32_t, 2>, 2> kOperands{{{0, 1}, {0, 2}}};
  static constexpr std::array<int32_t, 2> kResults{3, 4};
};

Graph two_products(const ModelDescription& description,
                   const std::array<const ConstantSource*, 2>& sources) {
  Graph graph;
  const auto add = [&](int64_t rows) {
    const keel_id id{0, static_cast<int32_t>(graph.values.size())};
    return graph.add({.source = description.file_tensor(id), .shape = {rows, kSize}});
  };
  graph.inputs = {add(1)};
  const std::array weights{add(kSize), add(kSize)};
  for (int32_t i = 0; i < 2; ++i) {
    sources[i]->attach(graph[weights[i]], 0);
    graph.outputs.push_back(add(1));
    graph.nodes.push_back({.op = Op::FULLY_CONNECTED,
                           .inputs = {graph.inputs[0], weights[i]},
                           .outputs = {graph.outputs.back()},
                           .origins = {description.origin({0, i})},
                           .attributes = FullyConnectedAttributes{}});
  }
  return graph;
}

class ModelWithoutFlatbuffer : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = platform::make_temporary_folder("keel-sources-").value();
    const std::vector<float> ones(kSize * kSize, 1);
    std::ofstream(folder_ / "weights", std::ios::binary)
        .write(reinterpret_cast<const char*>(ones.data()), kSize * kSize * sizeof(float));
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  // The first weights are ones, from a file. The second are the caller's, and have the same offset
  // and size.
  std::shared_ptr<const Model> load(float second_weight, bool uses_cache = false) {
    callers_weights_.assign(kSize * kSize + kTailPadding, second_weight);
    LoadedModel loaded{.description = std::make_unique<TwoProducts>()};
    const std::array sources{
        &loaded.sources.add(std::make_unique<MappedFile>((folder_ / "weights").string())),
        &loaded.sources.add(std::as_bytes(std::span(callers_weights_)))};
    loaded.program.subgraphs.push_back({two_products(*loaded.description, sources), {0}});
    if (uses_cache) loaded.file = sources[0];
    const std::string cache = (folder_ / "cache").string();
    return std::make_shared<const Model>(std::move(loaded),
                                         keel_model_options{.cache_dir = cache.c_str()});
  }

  static RunnerHandle runner_of(const std::shared_ptr<const Model>& model) {
    keel_model handle{model};
    const keel_runner_options options{
        .struct_size = sizeof(options), .signature = "both", .threads = 1};
    keel_runner* runner = nullptr;
    check(keel_runner_create(&handle, &options, &runner));
    return {runner, keel_runner_release};
  }

  static void expect_sums(keel_runner* runner, float second_weight) {
    void* input = nullptr;
    size_t bytes = 0;
    check(keel_runner_input_buffer(runner, 0, &input, &bytes));
    std::fill_n(static_cast<float*>(input), kSize, 1);
    check(keel_runner_run(runner, nullptr));
    for (const size_t i : {0, 1}) {
      keel_tensor output{};
      check(keel_runner_output(runner, i, &output));
      ASSERT_EQ(output.bytes, kSize * sizeof(float));
      const auto* sums = static_cast<const float*>(output.data);
      EXPECT_THAT(std::vector(sums, sums + kSize), Each(kSize * (i == 0 ? 1 : second_weight)));
    }
  }

  std::filesystem::path folder_;
  std::vector<float> callers_weights_;
};

TEST_F(ModelWithoutFlatbuffer, RunsWithWeightsAtOneOffsetOfTwoSources) {
  const auto model = load(3);
  EXPECT_EQ(model->program().subgraphs[0].graph.values[2].as<float>(), callers_weights_.data());
  const RunnerHandle runner = runner_of(model);
  expect_sums(runner.get(), 3);
  size_t index = 0;
  check(keel_runner_find_output(runner.get(), "second", &index));
  EXPECT_EQ(index, 1U);
  keel_profile* plan = nullptr;
  check(keel_runner_plan(runner.get(), &plan));
  EXPECT_EQ(plan->profile.info().operator_count, 2U);
  keel_profile_release(plan);
  EXPECT_FALSE(std::filesystem::exists(folder_ / "cache"));
}

TEST_F(ModelWithoutFlatbuffer, ErrorsSpeakInTheWordsOfTheDescription) {
  const RunnerHandle runner = runner_of(load(3));
  const std::array<int64_t, 2> shape{1, kSize + 1};
  ASSERT_EQ(keel_runner_resize_input(runner.get(), 0, shape.data(), shape.size()), KEEL_OK);
  EXPECT_EQ(keel_runner_prepare(runner.get()), KEEL_INVALID_ARGUMENT);
  EXPECT_THAT(keel_last_error(), HasSubstr("operator 0 (Linear, output 'result0')"));
}

TEST_F(ModelWithoutFlatbuffer, TheCacheOnDiskTellsTheContentsOfEverySource) {
  for (const float second_weight : {3.0F, 5.0F, 3.0F}) {
    expect_sums(runner_of(load(second_weight, true)).get(), second_weight);
  }
  EXPECT_FALSE(std::filesystem::is_empty(folder_ / "cache"));
}

TEST(ConstantSource, RefusesAConstantOutsideIt) {
  const std::array<float, 4> floats{};
  ConstantSources sources;
  const ConstantSource& source = sources.add(std::as_bytes(std::span(floats)));
  Value value{.shape = {4}};
  EXPECT_THROW(source.attach(value, 4), Error);
  EXPECT_THROW(source.attach(value, SIZE_MAX), Error);
}

}  // namespace
}  // namespace keel::core
