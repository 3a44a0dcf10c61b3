// What the pinned XNNPACK refuses or gets wrong, shown through its public API. When a test fails at
// a newer revision, the objection in support.cc or the detour in lowering that it names can go.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <xnnpack.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "base/platform/instruction_limit.h"
#include "base/platform/target.h"
#include "subgraph_builder/xnnpack/allocator.h"
#include "subgraph_builder/xnnpack/runtime.h"

namespace keel::core {
namespace {

using testing::Contains;
using testing::Each;
using testing::IsNan;
using testing::Not;
using Sizes = std::vector<size_t>;
using Floats = std::vector<float>;
using Bytes = std::vector<int8_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr uint32_t kNone = XNN_INVALID_VALUE_ID;

struct Encoding {
  xnn_datatype type = xnn_datatype_fp32;
  float scale = 1;
  int32_t zero_point = 0;
};
constexpr Encoding kInt8{xnn_datatype_qint8};

// A subgraph with one output.
class Subgraph {
 public:
  Subgraph() {
    settle_instruction_set();
    EXPECT_TRUE(start_xnnpack());
    handle_ = create_xnn_subgraph(4);
  }

  operator xnn_subgraph_t() const { return handle_.get(); }

  template <typename T = float>
  uint32_t input(const Sizes& sizes, const std::vector<T>& values, Encoding encoding = {}) {
    return external(sizes, values, encoding, XNN_VALUE_FLAG_EXTERNAL_INPUT);
  }
  // It is filled with 0x55 beforehand.
  uint32_t output(const Sizes& sizes, Encoding encoding = {}) {
    output_ = externals_.size();
    return external(sizes, Bytes(1024, 0x55), encoding, XNN_VALUE_FLAG_EXTERNAL_OUTPUT);
  }
  uint32_t inner(const Sizes& sizes) { return define(sizes, {}, nullptr, kNone, 0); }
  template <typename T = float>
  uint32_t constant(const Sizes& sizes, const std::vector<T>& values, Encoding encoding = {}) {
    return define(sizes, encoding, keep(values), kNone, 0);
  }
  template <typename T>
  void* keep(const std::vector<T>& values) {
    Buffer& buffer = buffers_.emplace_back(values.size() * sizeof(T));
    std::ranges::copy(values, buffer.as<T>());
    return buffer.data();
  }

  // Whether a node with that status of definition can be run.
  bool runs(xnn_status status, xnn_weights_cache_t cache = nullptr) {
    xnn_runtime_t runtime = nullptr;
    if (status == xnn_status_success)
      status = xnn_create_runtime_v3(*this, cache, nullptr, 0, &runtime);
    if (status == xnn_status_success) status = xnn_reshape_runtime(runtime);
    if (status == xnn_status_success)
      status = xnn_setup_runtime_v2(runtime, externals_.size(), externals_.data());
    if (status == xnn_status_success) status = xnn_invoke_runtime(runtime);
    xnn_delete_runtime(runtime);
    return status == xnn_status_success;
  }
  template <typename T = float>
  std::vector<T> result(xnn_status status, size_t count) {
    EXPECT_TRUE(runs(status));
    const auto* first = static_cast<const T*>(externals_[output_].data);
    return {first, first + count};
  }

 private:
  template <typename T>
  uint32_t external(const Sizes& sizes, const std::vector<T>& values, Encoding encoding,
                    uint32_t flags) {
    externals_.push_back({static_cast<uint32_t>(externals_.size()), keep(values)});
    return define(sizes, encoding, nullptr, externals_.back().id, flags);
  }

  uint32_t define(const Sizes& sizes, Encoding encoding, const void* data, uint32_t id,
                  uint32_t flags) {
    EXPECT_EQ(encoding.type == xnn_datatype_fp32
                  ? xnn_define_tensor_value(*this, encoding.type, sizes.size(), sizes.data(), data,
                                            id, flags, &id)
                  : xnn_define_quantized_tensor_value(*this, encoding.type, encoding.zero_point,
                                                      encoding.scale, sizes.size(), sizes.data(),
                                                      data, id, flags, &id),
              xnn_status_success);
    return id;
  }

  XnnSubgraph handle_;
  std::deque<Buffer> buffers_;
  std::vector<xnn_external_value> externals_;
  size_t output_ = 0;
};

// An empty value counts as none.
void set_variable(const char* name, const std::string& value) {
#ifdef _WIN32
  _putenv_s(name, value.c_str());
#else
  value.empty() ? unsetenv(name) : setenv(name, value.c_str(), 1);
#endif
}

// Faults of the x86 vector kernels.
class XnnpackFaultOnX86 : public testing::Test {
 protected:
  void SetUp() override {
    if (!host_target().has(Feature::kAvx2) && std::getenv(kChild) == nullptr)
      GTEST_SKIP() << "it needs the kernels for AVX2";
  }
  void TearDown() override {
    if (std::getenv(kChild) == nullptr) return;
    set_variable(kChild, "");
    set_variable(kLimit, limit_);
  }

  // XNNPACK picks its kernels once, so a death test gives it a new process to do that in.
  void limit_death_tests_to(const char* instruction_set) {
    if (const char* before = std::getenv(kLimit)) limit_ = before;
    set_variable(kChild, "1");
    set_variable(kLimit, instruction_set);
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }

 private:
  static constexpr const char* kLimit = "KEEL_INSTRUCTION_SET";
  static constexpr const char* kChild = "KEEL_TEST_HAS_LOWERED_THE_LIMIT";
  std::string limit_;
};

// Enough for whole vectors.
constexpr size_t kCount = 64;

Floats unary(xnn_unary_operator op, float x) {
  Subgraph g;
  return g.result(
      xnn_define_unary(g, op, nullptr, g.input({kCount}, Floats(kCount, x)), g.output({kCount}), 0),
      kCount);
}

Floats binary(xnn_binary_operator op, float a, float b) {
  Subgraph g;
  return g.result(xnn_define_binary(g, op, nullptr, g.input({kCount}, Floats(kCount, a)),
                                    g.input({kCount}, Floats(kCount, b)), g.output({kCount}), 0),
                  kCount);
}

xnn_status fully_connected(Subgraph& g, uint32_t input, uint32_t weights, uint32_t output) {
  return xnn_define_fully_connected(g, -kInfinity, kInfinity, input, weights, kNone, output, 0);
}

// Of one channel, with the same padding on all sides.
xnn_status convolution(Subgraph& g, uint32_t padding, uint32_t taps, uint32_t stride,
                       std::array<uint32_t, 3> input_filter_output, uint32_t flags = 0) {
  const auto [input, filter, output] = input_filter_output;
  return xnn_define_convolution_2d(g, padding, padding, padding, padding, taps, taps, stride,
                                   stride, 1, 1, 1, 1, 1, -kInfinity, kInfinity, input, filter,
                                   kNone, output, flags);
}

// Of a 2x2 image.
xnn_status max_pool(Subgraph& g, uint32_t taps, uint32_t stride, const Floats& image) {
  return xnn_define_max_pooling_2d(g, 0, 0, 0, 0, taps, taps, stride, stride, 1, 1, -kInfinity,
                                   kInfinity, g.input({1, 2, 2, 1}, image), g.output({1, 1, 1, 1}),
                                   0);
}

xnn_status sum(Subgraph& g, const Floats& terms) {
  const size_t axis = 1;
  return xnn_define_static_reduce(g, xnn_reduce_sum, 1, &axis, g.input({1, terms.size()}, terms),
                                  g.output({1}), 0);
}

// The input of a dynamic-range layer.
uint32_t quantized_ones(Subgraph& g, const Sizes& sizes) {
  uint32_t quantized = kNone;
  xnn_define_dynamically_quantized_tensor_value(
      g, xnn_datatype_qdint8, sizes.size(), sizes.size() - 1, sizes.data(), kNone, 0, &quantized);
  const Floats ones(std::reduce(sizes.begin(), sizes.end(), size_t{1}, std::multiplies()), 1);
  xnn_define_unary(g, xnn_unary_convert, nullptr, g.input(sizes, ones), quantized, 0);
  return quantized;
}

// A dynamic-range layer of 16 outputs, with int4 weights in one block.
bool runs_blocks(size_t block_size) {
  Subgraph g;
  const Sizes filter{16, block_size};
  const uint32_t quantized = quantized_ones(g, {3, block_size});
  uint32_t weights = kNone;
  const std::vector<uint16_t> ones(32, 0x3F80);
  const xnn_status status = xnn_define_blockwise_quantized_tensor_value(
      g, xnn_datatype_qbint4, 8, ones.data(), 2, 0, block_size, filter.data(),
      g.keep(Bytes(16 * block_size)), kNone, 0, &weights);
  return status == xnn_status_success &&
         g.runs(fully_connected(g, quantized, weights, g.output({3, 16})));
}

TEST(XnnpackFault, NoInt8Softmax) {
  Subgraph g;
  EXPECT_FALSE(
      g.runs(xnn_define_softmax(g, g.input({4}, Bytes(4), kInt8), g.output({4}, kInt8), 0)));
}

TEST(XnnpackFault, NoInt8AveragePool) {
  Subgraph g;
  EXPECT_FALSE(g.runs(xnn_define_average_pooling_2d(
      g, 0, 0, 0, 0, 2, 2, 2, 2, -kInfinity, kInfinity, g.input({1, 2, 2, 1}, Bytes(4), kInt8),
      g.output({1, 1, 1, 1}, kInt8), 0)));
}

TEST(XnnpackFault, NoProductOfTwoInt8Operands) {
  Subgraph g;
  const Sizes shape{1, 2, 2};
  EXPECT_FALSE(g.runs(xnn_define_batch_matrix_multiply(g, g.input(shape, Bytes(4), kInt8),
                                                       g.input(shape, Bytes(4), kInt8),
                                                       g.output(shape, kInt8), 0)));
}

TEST(XnnpackFault, AtMostSixDimensions) {
  const Subgraph g;
  const Sizes sizes(7, 1);
  uint32_t id = kNone;
  EXPECT_NE(xnn_define_tensor_value(g, xnn_datatype_fp32, 7, sizes.data(), nullptr, kNone, 0, &id),
            xnn_status_success);
}

TEST(XnnpackFault, ASumOverAnEmptyAxisIsNotWritten) {
  Subgraph g;
  EXPECT_NE(g.result(sum(g, {}), 1)[0], 0);
}

TEST(XnnpackFault, AFilterMustBeConstant) {
  Subgraph g;
  const Sizes one{1, 1, 1, 1};
  EXPECT_FALSE(
      g.runs(convolution(g, 0, 1, 1, {g.input(one, {1}), g.input(one, {1}), g.output(one)})));
}

TEST(XnnpackFault, ABiasMustBeConstant) {
  Subgraph g;
  const Sizes one{1, 1, 1, 1};
  EXPECT_FALSE(g.runs(xnn_define_convolution_2d(
      g, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, -kInfinity, kInfinity, g.input(one, {1}),
      g.constant(one, {1}), g.input({1}, {1}), g.output(one), 0)));
}

TEST(XnnpackFault, ALayerTakesNoScaleOf256) {
  const auto runs = [](float scale) {
    Subgraph g;
    return g.runs(fully_connected(g, g.input({1, 1}, Bytes{1}, kInt8),
                                  g.constant({1, 1}, Bytes{1}, {xnn_datatype_qint8, scale}),
                                  g.output({1, 1}, kInt8)));
  };
  EXPECT_TRUE(runs(255));
  EXPECT_FALSE(runs(256));
}

TEST(XnnpackFault, ScalesMustBePositive) {
  const Subgraph g;
  const size_t size = 1;
  for (const float scale : {0.0F, -1.0F}) {
    EXPECT_NE(
        xnn_validate_channelwise_quantized_tensor(xnn_datatype_qcint8, 0, &scale, 1, 0, &size),
        xnn_status_success);
  }
}

TEST(XnnpackFault, TheZeroPointOfSignedWeightsIsIgnored) {
  Subgraph g;
  const xnn_status status = fully_connected(
      g, g.input({1, 1}, Bytes{1}, kInt8),
      g.constant({1, 1}, Bytes{30}, {xnn_datatype_qint8, 1, 20}), g.output({1, 1}, kInt8));
  EXPECT_EQ(g.result<int8_t>(status, 1)[0], 30);
}

TEST(XnnpackFault, AConvolutionTakesNoInt4Filter) {
  const auto runs = [](xnn_datatype type) {
    Subgraph g;
    const Sizes image{1, 1, 1, 2};
    const uint32_t quantized = quantized_ones(g, image);
    const float scale = 1;
    uint32_t filter = kNone;
    EXPECT_EQ(xnn_define_channelwise_quantized_tensor_value_v2(
                  g, type, 0, &scale, 4, 0, image.data(), g.keep(Bytes(2)), kNone, 0, &filter),
              xnn_status_success);
    return g.runs(xnn_define_convolution_2d(g, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 1, -kInfinity,
                                            kInfinity, quantized, filter, kNone,
                                            g.output({1, 1, 1, 1}), 0));
  };
  EXPECT_TRUE(runs(xnn_datatype_qcint8));
  EXPECT_FALSE(runs(xnn_datatype_qcint4));
}

TEST(XnnpackFault, OnlyInt4HasBlocks) {
  const auto define = [](xnn_datatype type) {
    Subgraph g;
    const Sizes filter{1, 32};
    const uint16_t one = 0x3F80;
    uint32_t id = kNone;
    return xnn_define_blockwise_quantized_tensor_value(g, type, 0, &one, 2, 0, 32, filter.data(),
                                                       g.keep(Bytes(32)), kNone, 0, &id);
  };
  EXPECT_EQ(define(xnn_datatype_qbint4), xnn_status_success);
  EXPECT_NE(define(xnn_datatype_qint8), xnn_status_success);
  EXPECT_NE(define(xnn_datatype_qcint8), xnn_status_success);
}

TEST_F(XnnpackFaultOnX86, BlocksAreMultiplesOf32) {
  EXPECT_TRUE(runs_blocks(32));
  EXPECT_FALSE(runs_blocks(16));
}

TEST_F(XnnpackFaultOnX86, BlocksCrashWithoutAvx2) {
  limit_death_tests_to("sse4");
  EXPECT_DEATH(runs_blocks(32), "");
}

TEST_F(XnnpackFaultOnX86, AnInt8MeanCrashesWithoutSsse3) {
  const auto run = [] {
    Subgraph g;
    const size_t axis = 1;
    return g.runs(xnn_define_static_reduce(
        g, xnn_reduce_mean, 1, &axis, g.input({1, 2}, Bytes(2), kInt8), g.output({1}, kInt8), 0));
  };
  limit_death_tests_to("sse2");
  EXPECT_DEATH(run(), "");
}

TEST(XnnpackFault, ATransposedFirstOperandIsIgnored) {
  Subgraph g;
  const Sizes shape{1, 2, 2};
  const xnn_status status = xnn_define_batch_matrix_multiply(g, g.input(shape, {1, 2, 3, 4}),
                                                             g.input(shape, {1, 0, 0, 1}),
                                                             g.output(shape), XNN_FLAG_TRANSPOSE_A);
  EXPECT_EQ(g.result(status, 4), (Floats{1, 2, 3, 4}));
}

TEST(XnnpackFault, AMaxPoolTakesNoWindowOfOneOrStrideBeyondItsWindow) {
  const auto runs = [](uint32_t taps, uint32_t stride) {
    Subgraph g;
    return g.runs(max_pool(g, taps, stride, Floats(4)));
  };
  EXPECT_TRUE(runs(2, 2));
  EXPECT_FALSE(runs(1, 1));
  EXPECT_FALSE(runs(2, 3));
}

TEST(XnnpackFault, ATransposedConvolutionTakesNoAdjustmentOfAWholeStride) {
  Subgraph g;
  const Sizes one{1, 1, 1, 1};
  const xnn_status status = xnn_define_deconvolution_2d(
      g, 0, 0, 0, 0, 2, 2, 1, 1, 2, 2, 1, 1, 1, 1, 1, -kInfinity, kInfinity, g.input(one, {1}),
      g.constant(one, {1}), kNone, g.output({1, 3, 3, 1}), 0);
  EXPECT_FALSE(g.runs(status));
}

TEST(XnnpackFault, ALongSumDrifts) {
  constexpr size_t kTerms = size_t{1} << 23;
  Subgraph g;
  EXPECT_GT(std::abs(g.result(sum(g, Floats(kTerms, 0.1F)), 1)[0] / (0.1F * kTerms) - 1), 1e-4);
}

TEST(XnnpackFault, SamePaddingUnderflowsWhenTheStrideIsTheLarger) {
  Subgraph g;
  const xnn_status status =
      convolution(g, 0, 2, 4,
                  {g.input({1, 8, 8, 1}, Floats(64, 1)), g.constant({1, 2, 2, 1}, Floats(4, 1)),
                   g.output({1, 2, 2, 1})},
                  XNN_FLAG_TENSORFLOW_SAME_PADDING);
  EXPECT_THAT(g.result(status, 4), Contains(Not(4)));
}

TEST(XnnpackFault, AFusedClampOverwritesThePaddingBeforeIt) {
  Subgraph g;
  const Sizes image{1, 2, 2, 1};
  const uint32_t sums = g.inner(image);
  convolution(g, 1, 3, 1,
              {g.input(image, Floats(4, 1)), g.constant({1, 3, 3, 1}, Floats(9, 1)), sums});
  // The bits of the bounds become the padding at the top and the right.
  const xnn_unary_params bounds{.clamp = {-1, 0}};
  const xnn_status status = xnn_define_unary(g, xnn_unary_clamp, &bounds, sums, g.output(image), 0);
  EXPECT_THAT(g.result(status, 4), Contains(Not(0)));
}

TEST(XnnpackFault, ADepthwiseNodeBypassesTheWeightCache) {
  Subgraph g;
  // Using any other function of it would crash.
  xnn_weights_cache_provider cache{.is_finalized = [](void*) { return true; }};
  const Sizes window{1, 3, 3, 1};
  EXPECT_TRUE(g.runs(
      xnn_define_depthwise_convolution_2d(
          g, 0, 0, 0, 0, 3, 3, 1, 1, 1, 1, 1, 1, -kInfinity, kInfinity, g.input(window, Floats(9)),
          g.constant(window, Floats(9)), kNone, g.output({1, 1, 1, 1}), 0),
      &cache));
}

TEST_F(XnnpackFaultOnX86, PoolsLoseNan) {
  const Floats image{1, kNan, 2, 3};
  Subgraph maximum;
  EXPECT_THAT(maximum.result(max_pool(maximum, 2, 2, image), 1), Each(Not(IsNan())));
  Subgraph g;
  const xnn_status status =
      xnn_define_average_pooling_2d(g, 0, 0, 0, 0, 2, 2, 2, 2, -kInfinity, kInfinity,
                                    g.input({1, 2, 2, 1}, image), g.output({1, 1, 1, 1}), 0);
  EXPECT_THAT(g.result(status, 1), Each(Not(IsNan())));
}

TEST_F(XnnpackFaultOnX86, ANarrowLayerLosesNan) {
  Subgraph g;
  const xnn_status status = fully_connected(g, g.input({1, 3}, {1, kNan, 1}),
                                            g.constant({2, 3}, Floats(6)), g.output({1, 2}));
  EXPECT_THAT(g.result(status, 2), Each(Not(IsNan())));
}

TEST_F(XnnpackFaultOnX86, SumsOfDistantScalesAreWrong) {
  Subgraph g;
  const Encoding coarse{xnn_datatype_qint8, 0x1p30F};
  const xnn_status status =
      xnn_define_binary(g, xnn_binary_add, nullptr, g.input({kCount}, Bytes(kCount, 1), coarse),
                        g.input({kCount}, Bytes(kCount, 1), coarse), g.output({kCount}, kInt8), 0);
  EXPECT_THAT(g.result<int8_t>(status, kCount), Contains(Not(127)));
}

TEST_F(XnnpackFaultOnX86, SpecialValuesOfFunctions) {
  EXPECT_THAT(unary(xnn_unary_square_root, kInfinity), Contains(IsNan()));
  EXPECT_THAT(unary(xnn_unary_reciprocal_square_root, 0), Contains(IsNan()));
  // It is -3.07e-7, of which nothing is left after subtracting from 1.
  EXPECT_THAT(unary(xnn_unary_gelu, -5.3F), Contains(Not(testing::FloatNear(-3.07e-7F, 3e-8F))));
}

TEST_F(XnnpackFaultOnX86, TheLogarithmOfInfinityIsFinite) {
  limit_death_tests_to("avx2");
  EXPECT_EXIT(std::_Exit(std::isfinite(unary(xnn_unary_log, kInfinity)[0]) ? 0 : 1),
              testing::ExitedWithCode(0), "");
}

TEST_F(XnnpackFaultOnX86, AMaximumOrMinimumLosesNan) {
  EXPECT_THAT(binary(xnn_binary_maximum, kNan, 1), Contains(1));
  EXPECT_THAT(binary(xnn_binary_minimum, kNan, 1), Contains(1));
}

TEST_F(XnnpackFaultOnX86, AnInfiniteSlopeMakesNanOfMinusZero) {
  const auto both_make_nan = [] {
    Subgraph g;
    const xnn_unary_params slope{.leaky_relu = {kInfinity}};
    const xnn_status status =
        xnn_define_unary(g, xnn_unary_leaky_relu, &slope, g.input({kCount}, Floats(kCount, -0.0F)),
                         g.output({kCount}), 0);
    return std::isnan(g.result(status, 1)[0]) &&
           std::isnan(binary(xnn_binary_prelu, -0.0F, kInfinity)[0]);
  };
  limit_death_tests_to("avx2");
  EXPECT_EXIT(std::_Exit(both_make_nan() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST_F(XnnpackFaultOnX86, NanIsNotQuantizedToTheZeroPoint) {
  Subgraph g;
  const xnn_status status =
      xnn_define_unary(g, xnn_unary_convert, nullptr, g.input({kCount}, Floats(kCount, kNan)),
                       g.output({kCount}, kInt8), 0);
  EXPECT_THAT(g.result<int8_t>(status, kCount), Contains(Not(0)));
}

TEST_F(XnnpackFaultOnX86, TheSigmoidOfALargeNumberIsNan) {
  if (!host_target().has(Feature::kAvx512)) GTEST_SKIP() << "it needs the kernel for AVX-512";
  EXPECT_THAT(unary(xnn_unary_sigmoid, -1e30F), Contains(IsNan()));
}

TEST_F(XnnpackFaultOnX86, AProductOfLargeScalesWrapsAround) {
  Subgraph g;
  const uint32_t a = g.input({kCount}, Bytes(kCount, 127), {xnn_datatype_qint8, 0x1p18F});
  const uint32_t b = g.input({kCount}, Bytes(kCount, 127), kInt8);
  const xnn_status status =
      xnn_define_binary(g, xnn_binary_multiply, nullptr, a, b, g.output({kCount}, kInt8), 0);
  EXPECT_THAT(g.result<int8_t>(status, kCount), Contains(Not(127)));
}

TEST_F(XnnpackFaultOnX86, Int4RowsOfOddLengthAreMisread) {
  const auto sum_of_second_row = [](size_t length) {
    Subgraph g;
    const Sizes filter{2, length};
    const uint32_t ones = quantized_ones(g, {1, length});
    const Floats scales{1, 1};
    uint32_t weights = kNone;
    // Each nibble is one more than the zero point.
    xnn_define_channelwise_quantized_tensor_value_v2(
        g, xnn_datatype_qcint4, 8, scales.data(), 2, 0, filter.data(),
        g.keep(std::vector<uint8_t>(length, 0x99)), kNone, 0, &weights);
    return g.result(fully_connected(g, ones, weights, g.output({1, 2})), 2)[1];
  };
  EXPECT_NEAR(sum_of_second_row(2), 2, 0.1);
  EXPECT_GT(std::abs(sum_of_second_row(3) - 3), 1);
}

TEST_F(XnnpackFaultOnX86, ATransposedConvolutionCrashesIfItsOutputIsSmallerThanItsStride) {
  const auto run = [] {
    Subgraph g;
    return g.runs(xnn_define_deconvolution_2d(g, 1, 1, 1, 1, 0, 0, 4, 4, 4, 4, 1, 1, 1, 1, 1,
                                              -kInfinity, kInfinity, g.input({1, 1, 1, 1}, {1}),
                                              g.constant({1, 4, 4, 1}, Floats(16, 1)), kNone,
                                              g.output({1, 2, 2, 1}), 0));
  };
  limit_death_tests_to("avx2");
  EXPECT_DEATH(run(), "");
}

}  // namespace
}  // namespace keel::core
