// Runs every row of the table that this CPU has, for each of its types, against a plain GEMM.
// Operands are integers and scales are powers of two, so every result is exact in any order.
// An operand is followed by its tail padding and then by a page that cannot be read.
#include "src/kernels/gemm/microkernel.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "tests/kernels/gemm/emulated_avx_vnni.h"
#include "tests/support/allocation_counter.h"
#include "tests/support/fenced_buffer.h"

namespace keel::core::gemm {
namespace {

using enum GemmType;
using test::FencedBuffer;

constexpr GemmType kTypes[] = {kFloat32, kBfloat16,    kFloat16,      kInt8,
                               kInt16,   kDynamicInt8, kDynamicInt16, kDynamicLowBit};

struct Case {
  int64_t m;
  int64_t n;
  int64_t k;  // Of one segment.
  int64_t segments = 1;
  int64_t groups = 1;
  const char* parameters = "";
  size_t threads = 1;
};

template <typename T>
FencedBuffer store_as(const std::vector<int>& values) {
  FencedBuffer buffer(values.size() * sizeof(T));
  std::copy(values.begin(), values.end(), buffer.as<T>());
  return buffer;
}

FencedBuffer store_as_halves(const auto& values) {
  FencedBuffer buffer(values.size() * sizeof(f32::Half));
  f32::round_floats(std::vector<float>(values.begin(), values.end()), buffer.as<f32::Half>());
  return buffer;
}

// Random operands for one GEMM. The seed also decides all that a Case leaves open: how B is stored,
// its element type and zero point, and whether A's rows come in lines and images.
class Problem {
 public:
  Problem(GemmType type, const Case& shape, unsigned seed)
      : type_(type), shape_(shape), random_(seed) {
    format_ = {.k = shape.k * shape.segments,
               .n = shape.n,
               .transposed = pick(0, 3) != 0,
               .segments = shape.segments,
               .groups = shape.groups,
               .type = type};
    format_.stride = format_.transposed ? format_.k : format_.n;
    if (is_float() && shape.groups == 1) format_.stride += 2;
    if (type == kFloat32) format_.in_place = shape.groups == 1 && pick(0, 3) == 0;
    if (!is_float()) choose_integer_format();
  }

  const RhsFormat& format() const { return format_; }

  // Whether C is right, and nothing between its rows was written.
  bool is_solved_by(const Microkernel& microkernel, ThreadPool& threads) {
    make_a();
    make_b();
    make_epilogue();
    // Small caches, so that modest sizes take several blocks and passes.
    const Target target{
        .l1_bytes = 8 << 10, .l2_bytes = 32 << 10, .prefers_many_streams = pick(0, 1) == 0};
    const Config config(microkernel, format_, shape_.m, target, threads,
                        Parameters::parse(shape_.parameters));
    WeightCache cache;
    Weights packed;
    if (!format_.in_place) {
      packed = find_or_pack(
          cache, threads, config, {}, shape_.groups, [&] { return b_stored_.data(); },
          [&] { return BlockScales{Scales(block_scales_), block_zero_points_}; });
    }
    if (microkernel.rhs.unpack != nullptr && !can_unpack(config, packed)) return false;
    if (!can_pack_in_a_run(config, packed)) return false;
    std::vector<int32_t> initial;
    if (!is_float()) {
      initial = type_ == kInt8 ? initial_sums(config, packed, encodings_[0].zero_point, biases_)
                               : initial_sums(config, packed);
    }
    const IntegerEpilogue integer_epilogue{
        initial.data(),      scales_.data(), kByteRange,         real_biases_.data(),
        addend_.data(),      kBounds,        row_scales_.data(), wide_scales_.data(),
        wide_biases_.data(), kWideRange};
    const size_t scratch_bytes = round_up(config.scratch_bytes * threads.size(), kAlignment);
    const FencedBuffer scratch(scratch_bytes);
    std::fill_n(scratch.data(), scratch_bytes, std::byte{0xA5});
    std::vector<std::byte> c(shape_.m * c_stride() * c_bytes(), std::byte{0x5A});
    const std::vector<std::byte> expected = reference(c);
    const FencedBuffer half_biases = store_as_halves(real_biases_);
    const FencedBuffer half_addend = store_as_halves(addend_);
    f32::EpilogueOf<f32::Half> half_epilogue(half_biases.as<f32::Half>());
    half_epilogue.add(half_addend.as<f32::Half>(), c_stride(), columns() - 1).clamp(kBounds);
    multiply({.config = config,
              .m = shape_.m,
              .a = a_,
              .b = config.packs_b ? packed.data() : b_stored_.data(),
              .c = c.data(),
              .c_stride = c_stride(),
              .epilogue = f32::Epilogue(real_biases_.data())
                              .add(addend_.data(), c_stride(), columns() - 1)
                              .clamp(kBounds),
              .integer_epilogue = is_float() ? nullptr : &integer_epilogue,
              .scratch = scratch.data(),
              .half_epilogue = &half_epilogue},
             threads);
    return std::memcmp(c.data(), expected.data(), c.size()) == 0;
  }

 private:
  static constexpr Clamp kBounds{-200, 300};
  static constexpr quantized::ByteRange kByteRange{120, 3, 250, 128};
  static constexpr Requantizer kWideRange{0, -30000, 32767};

  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  float power_of_two(int low, int high) { return std::ldexp(1.0F, pick(low, high)); }
  bool is_float() const { return type_ == kFloat32 || type_ == kBfloat16 || type_ == kFloat16; }
  int64_t columns() const { return shape_.groups * shape_.n; }
  int64_t c_stride() const { return columns() + 3; }
  int64_t c_bytes() const {
    return type_ == kInt8 ? 1 : type_ == kInt16 || type_ == kFloat16 ? 2 : 4;
  }

  // Whether each column of the first matrix comes back as it was given.
  bool can_unpack(const Config& config, const Weights& packed) const {
    const int middle = format_.element == DType::kUint8                              ? 128
                       : type_ == kDynamicLowBit && format_.element == DType::kUint4 ? 8
                                                                                     : 0;
    std::vector<int8_t> weights(format_.k);
    for (int64_t column = 0; column < format_.n; ++column) {
      config.microkernel->rhs.unpack(config, packed.data(), column, weights.data());
      for (int64_t k = 0; k < format_.k; ++k) {
        const int64_t index =
            format_.transposed ? column * format_.stride + k : k * format_.stride + column;
        if (weights[k] != b_values_[index] - middle) return false;
      }
    }
    return true;
  }

  // Whether pack_integers allocates nothing, and gives the same sums and whole panels.
  bool can_pack_in_a_run(const Config& config, const Weights& packed) const {
    if ((type_set(kInt8, kInt16) & type_set(type_)) == 0 || shape_.groups > 1) return true;
    const uint8_t zero_point = encodings_[0].zero_point;
    const Buffer memory(packed_integer_bytes(config));
    std::fill_n(memory.data(), memory.size(), std::byte{0xA5});
    const int32_t* sums = nullptr;
    const auto run = [&] {
      sums = pack_integers(config, b_stored_.data(), zero_point, memory.data());
    };
    if (test::count_allocations(run) != 0) return false;
    const int64_t whole_bytes =
        config.packs_b ? format_.n / config.panel_columns * config.panel_bytes : 0;
    return std::ranges::equal(std::span(sums, format_.n + kColumnPadding),
                              initial_sums(config, packed, zero_point)) &&
           std::memcmp(memory.data(), packed.data(), whole_bytes) == 0;
  }

  void choose_integer_format() {
    constexpr DType kLowBits[] = {DType::kInt4, DType::kUint4, DType::kInt2, DType::kInt2};
    const DType low_bits = kLowBits[pick(0, 3)];
    const DType elements[] = {DType::kInt8, DType::kInt8, DType::kUint8, low_bits};
    format_.element = type_ == kDynamicLowBit  ? low_bits
                      : type_ == kDynamicInt16 ? DType::kInt8
                                               : elements[pick(0, 3)];
    const bool is_unsigned = format_.element == DType::kUint8;
    format_.encoding = {.zero_point = static_cast<uint8_t>(is_unsigned ? pick(0, 255) : 128),
                        .flip = static_cast<uint8_t>(is_unsigned ? 0 : 128)};
    if (type_ != kDynamicLowBit) return;
    format_.transposed = true;
    format_.stride = format_.k;
    const int64_t block_size = pick(0, 1) == 0 ? format_.k : 32 * pick(1, 2);
    format_.block_size = format_.k % block_size == 0 ? block_size : format_.k;
    format_.has_zero_points = pick(0, 2) == 0;
    format_.has_lhs_blocks = pick(0, 2) == 0;
    format_.has_half_scales = pick(0, 1) == 0;
  }

  void make_a() {
    const int64_t segment_stride = shape_.groups * shape_.k + pick(0, 1);
    for (int64_t i = 0; i < shape_.segments; ++i) segments_.push_back(i * segment_stride);
    a_ = {.stride = shape_.segments * segment_stride,
          .k = shape_.k,
          .line_rows = shape_.m,
          .segments = segments_,
          .image_lines = shape_.m};
    if (type_ != kDynamicInt16 && pick(0, 1) == 0) a_.line_rows = pick(1, 11);
    if (!is_float()) a_.image_lines = pick(1, 2);
    a_.line_stride = a_.line_rows * a_.stride + 5;
    a_.image_stride = a_.image_lines * a_.line_stride + 7;
    const auto flip =
        static_cast<uint8_t>(type_ == kInt8 || has_image_encodings(type_) ? 128 * pick(0, 1) : 0);
    const auto zero_point = static_cast<uint8_t>(format_.has_lhs_blocks ? 128 : pick(0, 255));
    for (int64_t image = 0; image <= image_of(shape_.m - 1); ++image) {
      encodings_.push_back({power_of_two(-8, -6), zero_point, flip});
    }
    // Some microkernels treat small numbers, a few large ones and many large ones differently.
    const int large_in_64 = pick(0, 2) * pick(1, 32);
    a_values_.resize(row_start(shape_.m - 1) + a_.stride);
    for (int& value : a_values_) {
      if (is_float())
        value = pick(-4, 4);
      else if (type_ == kInt16)
        value = pick(-32768, 32767);
      else if (type_ == kDynamicInt16)
        value = pick(-2047, 2047);
      else
        value = (pick(0, 63) < large_in_64 ? pick(0, 255)
                                           : std::clamp(zero_point + pick(-20, 20), 0, 255)) ^
                flip;
    }
    for (size_t image = 1; has_image_encodings(type_) && image < encodings_.size(); ++image) {
      encodings_[image].zero_point ^= format_.has_lhs_blocks ? 0 : pick(0, 7);
    }
    lhs_block_scales_.resize(format_.has_lhs_blocks ? shape_.m * format_.k / kLhsBlockSize : 0);
    for (float& scale : lhs_block_scales_) scale = power_of_two(-1, 1);
    a_.block_scales = lhs_block_scales_.data();
    a_stored_ = type_ == kFloat16                           ? store_as_halves(a_values_)
                : is_float()                                ? store_as<float>(a_values_)
                : type_ == kInt16 || type_ == kDynamicInt16 ? store_as<int16_t>(a_values_)
                                                            : store_as<uint8_t>(a_values_);
    a_.data = a_stored_.data();
    a_.encodings = encodings_.data();
  }

  void make_b() {
    const DType element = format_.element;
    const int bits = is_float() ? 8 : static_cast<int>(element_bits(element));
    const bool is_unsigned = element == DType::kUint8 || element == DType::kUint4;
    const int low = is_unsigned ? 0 : -(1 << (bits - 1));
    b_values_.resize(shape_.groups * (format_.transposed ? format_.n : format_.k) * format_.stride);
    for (int& value : b_values_)
      value = is_float() ? pick(-4, 4) : pick(low, low + (1 << bits) - 1);
    std::vector<int> stored =
        bits < 8 ? std::vector<int>(ceil_div(b_values_.size(), 8 / bits)) : b_values_;
    for (size_t i = 0; bits < 8 && i < b_values_.size(); ++i) {
      stored[i * bits / 8] |= (b_values_[i] & ((1 << bits) - 1)) << (i * bits % 8);
    }
    b_stored_ = is_float() ? store_as<float>(stored) : store_as<uint8_t>(stored);
    if (type_ != kDynamicLowBit) return;
    block_scales_.resize(columns() * format_.k / format_.block_size);
    for (float& scale : block_scales_) scale = power_of_two(-2, 0);
    block_zero_points_.resize(format_.has_zero_points ? block_scales_.size() : 0);
    for (float& zero_point : block_zero_points_) zero_point = static_cast<float>(pick(-3, 3)) / 2;
  }

  void make_epilogue() {
    for (int64_t c = 0; c < columns() + kColumnPadding; ++c) {
      biases_.push_back(pick(-100, 100));
      scales_.push_back(type_ == kInt8 ? power_of_two(-11, -6) : power_of_two(-6, -2));
    }
    real_biases_.assign(biases_.begin(), biases_.end());
    wide_biases_.assign(biases_.begin(), biases_.end());
    for (const float scale : scales_) wide_scales_.push_back(scale / 64);
    for (int64_t i = 0; i < shape_.m; ++i) row_scales_.push_back(power_of_two(-3, 0));
    addend_.resize(shape_.m * c_stride() + kColumnPadding);
    for (float& value : addend_) value = static_cast<float>(pick(-4, 4));
  }

  int64_t image_of(int64_t row) const { return row / a_.line_rows / a_.image_lines; }
  int64_t row_start(int64_t row) const {
    return image_of(row) * a_.image_stride + row / a_.line_rows % a_.image_lines * a_.line_stride +
           row % a_.line_rows * a_.stride;
  }

  double sum(int64_t row, int64_t column) const {
    const quantized::Encoding encoding = encodings_[image_of(row)];
    const bool has_bytes = type_ == kInt8 || has_image_encodings(type_);
    const int b_zero = format_.element == DType::kUint8 ? format_.encoding.zero_point : 0;
    const int64_t group = column / shape_.n;
    const int64_t k_step = format_.transposed ? 1 : format_.stride;
    const int* a = a_values_.data() + row_start(row) + group * shape_.k;
    const int* b = b_values_.data() + group * format_.k * shape_.n +
                   column % shape_.n * (format_.transposed ? format_.stride : 1);
    const int64_t* segments = segments_.data();
    double total = 0;
    for (int64_t k = 0; k < format_.k; ++k) {
      const int stored = a[segments[k / shape_.k] + k % shape_.k];
      const int left = has_bytes ? (stored ^ encoding.flip) - encoding.zero_point : stored;
      const int right = b[k * k_step] - b_zero;
      total += left * (type_ == kDynamicLowBit ? scaled_weight(right, row, column, k) : right);
    }
    return total;
  }

  double scaled_weight(int stored, int64_t row, int64_t column, int64_t k) const {
    const int64_t block = (column * format_.k + k) / format_.block_size;
    const double zero_point = (format_.element == DType::kUint4 ? 8.0 : 0.0) +
                              (format_.has_zero_points ? block_zero_points_[block] : 0);
    return (stored - zero_point) * block_scales_[block] *
           (format_.has_lhs_blocks ? lhs_block_scales_[(row * format_.k + k) / kLhsBlockSize] : 1);
  }

  float real_result(int64_t row, int64_t column) const {
    auto real = static_cast<float>(sum(row, column));
    if (type_ == kDynamicInt16)
      return real * row_scales_[row] * scales_[column] + real_biases_[column];
    if (!is_float())
      real *= encodings_[image_of(row)].scale * (type_ == kDynamicLowBit ? 1 : scales_[column]);
    real += real_biases_[column];
    if (!is_float() || column < columns() - 1) real += addend_[row * c_stride() + column];
    return std::clamp(real, kBounds.min, kBounds.max);
  }

  std::vector<std::byte> reference(std::vector<std::byte> c) const {
    const Requantizer to_byte{kByteRange.zero_point, kByteRange.min, kByteRange.max};
    for (int64_t row = 0; row < shape_.m; ++row) {
      for (int64_t column = 0; column < columns(); ++column) {
        const auto store = [&](auto value) {
          std::memcpy(&c[(row * c_stride() + column) * sizeof(value)], &value, sizeof(value));
        };
        if (type_ == kInt8) {
          const float steps =
              static_cast<float>(sum(row, column) + biases_[column]) * scales_[column];
          store(static_cast<uint8_t>(to_byte(steps) ^ kByteRange.flip));
        } else if (type_ == kInt16) {
          store(static_cast<int16_t>(
              kWideRange((sum(row, column) + biases_[column]) * wide_scales_[column])));
        } else if (type_ == kFloat16) {
          store(hwy::F16FromF32(real_result(row, column)));
        } else {
          store(real_result(row, column));
        }
      }
    }
    return c;
  }

  GemmType type_;
  Case shape_;
  std::minstd_rand random_;
  RhsFormat format_{};
  Lhs a_{};
  std::vector<int64_t> segments_;
  std::vector<quantized::Encoding> encodings_;
  std::vector<int> a_values_;
  std::vector<int> b_values_;
  FencedBuffer a_stored_;
  FencedBuffer b_stored_;
  std::vector<int32_t> biases_;
  std::vector<float> block_scales_;
  std::vector<float> block_zero_points_;
  std::vector<float> lhs_block_scales_;
  std::vector<float> scales_;
  std::vector<float> real_biases_;
  std::vector<float> row_scales_;
  std::vector<float> addend_;
  std::vector<double> wide_scales_;
  std::vector<double> wide_biases_;
};

struct Row {
  const Microkernel* microkernel;
  GemmType type;
};

std::vector<Row> rows_of_this_cpu() {
  MicrokernelTable table = microkernels();
  add_emulated_avx_vnni(table);
  std::vector<Row> rows;
  for (const Microkernel* microkernel : table) {
    if (!host_target().features.includes(microkernel->needs)) continue;
    for (const GemmType type : kTypes) {
      if ((microkernel->types & type_set(type)) != 0) rows.push_back({microkernel, type});
    }
  }
  return rows;
}

class EveryMicrokernel : public testing::TestWithParam<Row> {
 protected:
  void TearDown() override { EXPECT_GT(solved_, 0) << "it took none of the cases"; }

  // With the first storage of B, among a few random ones, that the microkernel takes.
  void check(Case shape) {
    if (GetParam().type == kDynamicLowBit) shape.k = round_up(shape.k, kernel_.kr);
    if (GetParam().type == kDynamicInt16) shape.segments = 1;
    for (int attempt = 0; attempt < 20; ++attempt) {
      Problem problem(GetParam().type, shape, ++seed_ * 7919);
      if (!kernel_.can_run(problem.format())) continue;
      ThreadPool threads(shape.threads);
      ASSERT_TRUE(problem.is_solved_by(kernel_, threads))
          << "M " << shape.m << ", N " << shape.groups << " x " << shape.n << ", K "
          << shape.segments << " x " << shape.k << ", " << shape.parameters;
      ++solved_;
      return;
    }
  }

  const Microkernel& kernel_ = *GetParam().microkernel;

 private:
  unsigned seed_ = 0;
  int solved_ = 0;
};

TEST_P(EveryMicrokernel, IsExactForAllRemaindersOfMAndN) {
  for (int64_t m = 1; m <= 2 * kernel_.mr + 1; ++m) {
    for (int64_t n = 1; n <= 2 * kernel_.nr + 1; ++n) check({m, n, (m + n) % 2 == 0 ? 3 : 21});
    // Some have wider tiles for few rows.
    for (int64_t panels = 3; panels <= 10; ++panels) check({m, panels * kernel_.nr - m % 3, 5});
  }
  // And some for many rows and a long K.
  for (int64_t m = 16; m < 22; ++m) {
    check({m, std::max<int64_t>(2 * kernel_.nr - m % 16, 1), 65});
    check({m, 3 * kernel_.nr + m % 16, 65});
  }
}

TEST_P(EveryMicrokernel, IsExactForAllRemaindersOfK) {
  for (int64_t k = 1; k <= 2 * std::max<int64_t>(kernel_.kr, 16) + 1; ++k) {
    check({kernel_.mr + 1, kernel_.nr + 1, k});
    check({3, 2, k, 3});
  }
}

TEST_P(EveryMicrokernel, IsExactInGroupsBlocksAndPasses) {
  for (const size_t threads : {1, 3}) {
    for (const Case& shape :
         {Case{1, 150, 1100}, Case{1, 890, 70}, Case{2, 1, 700}, Case{14, 70, 600},
          Case{300, 5, 130}, Case{40, 20, 64, 9}, Case{50, 7, 40, 2, 5}, Case{5, 40, 130, 1, 3}}) {
      check({shape.m, shape.n, shape.k, shape.segments, shape.groups, "", threads});
    }
  }
}

TEST_P(EveryMicrokernel, IsExactWithAnyTuning) {
  for (const char* parameters :
       {"tile=1,depth=1", "tile=2,block=1", "tile=3,depth=4096", "tile=4"}) {
    for (const int64_t n : {2, 13, 44, 85}) {
      for (const int64_t m : {1, 7, 13}) check({m, n, 37, 1, 1, parameters});
    }
    check({1, 280, 67, 1, 1, parameters});
    check({17, 70, 67, 1, 1, parameters});
  }
}

INSTANTIATE_TEST_SUITE_P(Gemm, EveryMicrokernel, testing::ValuesIn(rows_of_this_cpu()),
                         [](const testing::TestParamInfo<Row>& row) {
                           std::string name = row.param.microkernel->name;
                           std::ranges::replace_if(
                               name, [](char c) { return std::isalnum(c) == 0; }, '_');
                           return name + "_" + std::to_string(row.index);
                         });

std::vector<RhsFormat> typical_weights() {
  std::vector<RhsFormat> formats;
  for (const GemmType type : kTypes) {
    if (type == kBfloat16 || type == kFloat16) continue;  // Options, which some CPUs lack.
    for (const int64_t size : {1, 32, 256}) {
      formats.push_back({.k = 256,
                         .n = size,
                         .stride = 256,
                         .transposed = true,
                         .type = type,
                         .element = type == kFloat32         ? DType::kFloat32
                                    : type == kDynamicLowBit ? DType::kInt4
                                                             : DType::kInt8,
                         .encoding = {.zero_point = 128, .flip = 128},
                         .block_size = 32});
    }
  }
  return formats;
}

TEST(MicrokernelChoice, SuitsBothTheTargetAndThisMachine) {
  using enum Feature;
  for (const Features features :
       {Features{}, Features{kSse2, kAvx2}, Features{kSse2, kAvx2, kAvxVnni},
        Features{kSse2, kAvx2, kAvx512}, Features{kSse2, kAvx2, kAvx512, kAvx512Vnni},
        Features{kSse2, kAvx2, kAvx512, kAvx512Vnni, kAvx512Icl},
        Features{kNeon, kNeonDot, kNeonI8mm}}) {
    for (const RhsFormat& format : typical_weights()) {
      const Microkernel* chosen = choose_microkernel({features}, format, 50);
      ASSERT_NE(chosen, nullptr);
      EXPECT_TRUE(features.includes(chosen->needs)) << chosen->name;
      EXPECT_TRUE(host_target().features.includes(chosen->needs)) << chosen->name;
    }
  }
}

TEST(MicrokernelChoice, PacksAWeightOneWayForAnyM) {
  const ThreadPool threads(1);
  for (const RhsFormat& format : typical_weights()) {
    const auto config_for = [&](int64_t m) {
      return Config(*choose_microkernel(host_target(), format, m), format, m, host_target(),
                    threads, {});
    };
    for (int64_t m = 1; m <= 20; ++m) {
      const Config config = config_for(m);
      EXPECT_TRUE(!config.packs_b || layout_of(config) == layout_of(config_for(1000)))
          << config.microkernel->name;
    }
  }
}

TEST(GemmBlocking, FollowsTheCachesOfTheTarget) {
  const auto blocking = [](GemmType type, DType element, int64_t times) {
    const Target target{.l1_bytes = times * (32 << 10), .l2_bytes = times * (512 << 10)};
    const RhsFormat format{
        .k = 2048, .n = 2048, .stride = 2048, .transposed = true, .type = type, .element = element};
    return Config(*choose_microkernel(target, format, 960), format, 960, target, ThreadPool(1), {})
        .blocking;
  };
  for (const int64_t times : {1, 2}) {
    EXPECT_EQ(blocking(kFloat32, DType::kFloat32, times).kc, times * 1152);
    EXPECT_EQ(blocking(kFloat32, DType::kFloat32, times).rhs_block_bytes, times * (128 << 10));
    EXPECT_EQ(blocking(kInt8, DType::kInt8, times).mc, times * 48);
  }
}

}  // namespace
}  // namespace keel::core::gemm
