#include "src/kernels/reference/weighted_sum.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/common/steps.h"
#include "src/kernels/common/window_taps.h"
#include "subgraph_builder/ops/operand_scales.h"

namespace keel::core {
namespace {

// Output channels that share one pass over the input.
constexpr int64_t kChannelBlock = 16;
// Multiply-adds between two looks at the interrupt: a few hundredths of a second.
constexpr int64_t kWorkPerCheck = int64_t{1} << 27;

// The taps that scatter into `position` of a transposed convolution's output.
WindowTaps transposed_taps(const WindowGeometry& axis, int64_t position) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  WindowTaps taps{.tap_step = axis.stride / common, .position_step = -axis.dilation / common};
  for (int64_t tap = axis.taps - 1; tap >= 0; --tap) {
    const int64_t offset = position + axis.pad_before - tap * axis.dilation;
    if (offset < 0 || offset % axis.stride != 0 || offset / axis.stride >= axis.output) continue;
    taps.tap = tap;
    taps.position = offset / axis.stride;
    ++taps.count;
  }
  return taps;
}

double dot(const double* a, const double* b, int64_t count) {
  double total = 0;
  int64_t i = 0;
  if (count >= 8) {
    std::array<double, 8> lanes{};  // Independent sums, which the compiler can vectorize.
    for (; i + 8 <= count; i += 8) {
      for (int lane = 0; lane < 8; ++lane) lanes[lane] += a[i + lane] * b[i + lane];
    }
    total = std::accumulate(lanes.begin(), lanes.end(), 0.0);
  }
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

// Whether each output channel has a single scale, which can then be applied to the finished sum.
bool sums_integers(const Value& input, const Value& weights) {
  return !kFloatTypes.contains(input.type) && !weights.is_blockwise();
}

class WeightedSumLoop {
 public:
  WeightedSumLoop(const KernelRequest& node, WeightedSum sum, const Value& weights,
                  ScratchLayout& scratch)
      : sum_(std::move(sum)),
        input_reader_(in_steps(node.input(sum_.input))),
        weight_reader_(sums_integers(node.input(sum_.input), weights) ? in_steps(weights)
                                                                      : weights),
        writer_(step_writer(node.output(), node.activation())) {
    image_size_ = sum_.groups * sum_.depth;
    filter_size_ = sum_.depth;
    for (size_t i = 0; i < sum_.windows.size(); ++i) {
      const WindowGeometry& axis = sum_.windows[i];
      input_sizes_[i] = sum_.transposed ? axis.output : axis.input;
      output_sizes_[i] = sum_.transposed ? axis.input : axis.output;
      image_size_ *= input_sizes_[i];
      filter_size_ *= axis.taps;
    }
    choose_scales(node, weights);
    pixels_ = scratch.add<double>(image_size_);
    filters_ = scratch.add<double>(filter_size_ * std::min(sum_.channels, kChannelBlock),
                                   node.threads.size());
  }

  void operator()(const KernelCall& call) const {
    const int64_t blocks = ceil_div(sum_.channels, kChannelBlock);
    const int64_t block_work = std::min(product(output_sizes_), kWorkPerCheck) * kChannelBlock *
                               std::clamp<int64_t>(filter_size_, 1, kWorkPerCheck);
    const int64_t batch = ceil_div(kWorkPerCheck, block_work) * call.threads.size();
    for (int64_t image = 0; image < sum_.images; ++image) {
      if (sum_.read_image) {
        sum_.read_image(input_reader_, call.input(sum_.input), image, pixels_.in(call));
      } else {
        input_reader_.read(call.input(sum_.input), image * image_size_, image_size_,
                           pixels_.in(call));
      }
      for (int64_t done = 0; done < blocks; done += batch) {
        call.interrupt.check();
        call.threads.parallel_for(std::min(batch, blocks - done), block_work,
                                  [&](int64_t begin, int64_t end, size_t thread) {
                                    for (int64_t i = done + begin; i < done + end; ++i) {
                                      run_block(call, image, i * kChannelBlock, thread);
                                    }
                                  });
      }
    }
  }

 private:
  using Block = std::array<double, kChannelBlock>;

  void choose_scales(const KernelRequest& node, const Value& weights) {
    const Value& input = node.input(sum_.input);
    const Value& output = node.output();
    const bool integers = sums_integers(input, weights);
    if (node.has_input(sum_.bias)) {
      // Sums over blocks have no unit of their own, so there an integer bias brings its scale.
      const Value& bias = node.input(sum_.bias);
      bias_is_real_ = kFloatTypes.contains(bias.type) || weights.is_blockwise();
      bias_reader_.emplace(bias_is_real_ ? bias : in_steps(bias));
    }
    output_step_ = step_of(output);
    rounds_in_float_ = integers && element_bits(input.type) == 8 && element_bits(output.type) == 8;
    if (output.type == DType::kInt32 && !output.is_quantized()) {
      multipliers_ = {1.0};
      return;
    }
    const Scales unscaled{1.0F};
    const bool scaled = integers && weights.is_quantized();
    for (const float scale : scaled ? weights.quantization->scales : unscaled) {
      multipliers_.push_back(rounds_in_float_ ? input.scale() * scale / output.scale()
                                              : double{step_of(input)} * scale / output_step_);
    }
  }

  void run_block(const KernelCall& call, int64_t image, int64_t first, size_t thread) const {
    const int64_t count = std::min(kChannelBlock, sum_.channels - first);
    double* filters = filters_.in(call, thread);
    Block bias{};
    Block multipliers{};
    std::array<const double*, kChannelBlock> groups{};
    if (bias_reader_) bias_reader_->read(call.input(sum_.bias), first, count, bias.data());
    for (int64_t c = 0; c < count; ++c) {
      const int64_t channel = first + c;
      double* filter = filters + c * filter_size_;
      if (sum_.read_filter) {
        sum_.read_filter(weight_reader_, call.input(1), image, channel, filter);
      } else {
        weight_reader_.read(call.input(1), channel * filter_size_, filter_size_, filter);
      }
      multipliers[c] = multipliers_[multipliers_.size() == 1 ? 0 : channel];
      groups[c] = pixels_.in(call) + channel / (sum_.channels / sum_.groups) * sum_.depth;
    }

    int64_t output = image * product(output_sizes_) * sum_.channels + first;
    for_each_window([&](const std::array<WindowTaps, 3>& window) {
      Block sums{};
      for_each_tap(window, [&](int64_t tap, int64_t position) {
        for (int64_t c = 0; c < count; ++c) {
          sums[c] += dot(groups[c] + position * sum_.groups * sum_.depth,
                         filters + c * filter_size_ + tap * sum_.depth, sum_.depth);
        }
      });
      for (int64_t c = 0; c < count; ++c) sums[c] = to_steps(sums[c], bias[c], multipliers[c]);
      writer_.write(sums.data(), output, count, call.output());
      output += sum_.channels;
    });
  }

  double to_steps(double sum, double bias, double multiplier) const {
    if (bias_is_real_) return sum * multiplier + bias / output_step_;
    if (rounds_in_float_) return static_cast<float>(sum + bias) * static_cast<float>(multiplier);
    return (sum + bias) * multiplier;
  }

  WindowTaps taps_at(size_t axis, int64_t position) const {
    if (sum_.depth == 0) return {};
    return (sum_.transposed ? transposed_taps : window_taps)(sum_.windows[axis], position);
  }

  template <typename Visitor>
  void for_each_window(const Visitor& visit) const {
    std::array<WindowTaps, 3> window{};
    for (int64_t z = 0; z < output_sizes_[0]; ++z) {
      window[0] = taps_at(0, z);
      for (int64_t y = 0; y < output_sizes_[1]; ++y) {
        window[1] = taps_at(1, y);
        for (int64_t x = 0; x < output_sizes_[2]; ++x) {
          window[2] = taps_at(2, x);
          visit(window);
        }
      }
    }
  }

  // Visits the flat index of each tap in the filter, with that of its position in the image.
  template <size_t kAxis = 0, typename Visitor>
  void for_each_tap(const std::array<WindowTaps, 3>& window, const Visitor& visit, int64_t tap = 0,
                    int64_t position = 0) const {
    if constexpr (kAxis == 3) {
      visit(tap, position);
    } else {
      const WindowTaps& taps = window[kAxis];
      for (int64_t i = 0; i < taps.count; ++i) {
        for_each_tap<kAxis + 1>(
            window, visit, tap * sum_.windows[kAxis].taps + taps.tap + i * taps.tap_step,
            position * input_sizes_[kAxis] + taps.position + i * taps.position_step);
      }
    }
  }

  WeightedSum sum_;
  WeightedSum::Reader input_reader_;
  WeightedSum::Reader weight_reader_;
  std::optional<WeightedSum::Reader> bias_reader_;
  ElementWriter<double> writer_;
  std::array<int64_t, 3> input_sizes_{};
  std::array<int64_t, 3> output_sizes_{};
  int64_t image_size_;
  int64_t filter_size_;
  std::vector<double> multipliers_;  // From a sum to steps of the output: one, or one a channel.
  double output_step_ = 1;
  bool bias_is_real_ = false;  // Otherwise it is in the unit of the sum.
  bool rounds_in_float_ = false;
  ScratchArray<double> pixels_;
  ScratchArray<double> filters_;
};

}  // namespace

Kernel weighted_sum_kernel(const KernelRequest& node, WeightedSum sum) {
  if (node.output().elements() == 0) return {[](const KernelCall&) {}};
  Value weights = sum.weights != nullptr ? *std::exchange(sum.weights, nullptr) : node.input(1);
  if (kFloatTypes.contains(node.input(sum.input).type)) weights = as_hybrid_weights(weights);
  ScratchLayout scratch;
  WeightedSumLoop loop(node, std::move(sum), weights, scratch);
  return {.run = std::move(loop), .scratch_bytes = scratch.bytes()};
}

}  // namespace keel::core
