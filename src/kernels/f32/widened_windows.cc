// A line of the output takes two passes: from the rows of the input to one line, and then along
// that. Both work in doubles, so that integers round as in the reference kernels.
#include "src/kernels/f32/widened_windows.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "src/kernels/common/resize_axis.h"
#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/common/steps.h"
#include "src/kernels/common/vector_values.h"
#include "src/kernels/common/window_taps.h"
#include "src/kernels/f32/layer_chain.h"
#include "subgraph_builder/ops/pooling.h"

namespace keel::core::f32 {
namespace {

bool fits_floats(const Value& value) {
  return value.type == DType::kFloat32 || element_bits(value.type) <= 16;
}

// `compute(image, y, line, results)` makes line y of the output, in steps of the input. `line` is
// room for one of the input. It takes about `taps` operations for each result.
template <typename Compute>
Kernel over_lines(const KernelRequest& node, const char* name, int64_t taps, Compute compute) {
  const Value& input = node.input(0);
  const Value& output = node.output();
  if (!fits_floats(input) || !fits_floats(output) || !VectorReader::takes(input) ||
      !VectorWriter::takes(output) || kFloatTypes.contains(output.type) == output.is_quantized()) {
    return {};
  }
  // A double is rounded to a whole number by adding this and taking it off again.
  const double rounder = output.is_quantized() ? 0x1.8p52 : 0;
  const double rescale = double{step_of(input)} / step_of(output);
  const Clamp bounds = node.activation();
  const VectorReader reader(in_steps(input));
  const VectorWriter writer(in_steps(output), bounds_in_steps(bounds, step_of(output)));
  const int64_t image_size = inner_size(input.shape, 0);
  const int64_t length = inner_size(output.shape, 1);
  const size_t threads = node.threads.size();
  ScratchLayout scratch;
  const auto widened = scratch.add<float>(image_size);
  const auto lines = scratch.add<double>(inner_size(input.shape, 1), threads);
  const auto result_lines = scratch.add<double>(length, threads);
  const auto step_lines = scratch.add<float>(length, threads);
  const auto run = [=, images = output.shape[0], height = output.shape[1]](const KernelCall& call) {
    for (int64_t image = 0; image < images; ++image) {
      call.interrupt.check();
      call.threads.parallel_for(image_size, 2, [&](int64_t begin, int64_t end, size_t) {
        reader.read(call.input(0), image * image_size + begin, end - begin,
                    widened.in(call) + begin);
      });
      const auto run_lines = [&](int64_t begin, int64_t end, size_t thread) {
        double* const results = result_lines.in(call, thread);
        float* const steps = step_lines.in(call, thread);
        for (int64_t y = begin; y < end; ++y) {
          compute(widened.in(call), y, lines.in(call, thread), results);
          for (int64_t i = 0; i < length; ++i) {
            steps[i] = static_cast<float>(results[i] * rescale + rounder - rounder);
          }
          writer.write(steps, (image * height + y) * length, length, call.output());
        }
      };
      call.threads.parallel_for(height, (taps + 8) * length, run_lines);
    }
  };
  return {.run = run, .name = name, .scratch_bytes = scratch.bytes()};
}

// The ways to pool: what an element counts as, how two such terms combine, and what results.
struct Maximum {
  static double term(double x) { return x; }
  static double combine(double a, double b) { return b > a || std::isnan(b) ? b : a; }
  static double result(double total, double /*count*/) { return total; }
};

template <bool kOfSquares>
struct Mean {
  static double term(double x) { return kOfSquares ? x * x : x; }
  static double combine(double a, double b) { return a + b; }
  static double result(double total, double count) {
    return kOfSquares ? std::sqrt(total / count) : total / count;
  }
};

template <class Pool>
void pool_line(const PoolGeometry& g, const float* image, int64_t y, double* __restrict line,
               double* __restrict results) {
  const int64_t channels = g.channels;
  const int64_t length = g.width.input * channels;
  const WindowTaps rows = window_taps(g.height, y);
  const float* row = image + rows.position * length;
  for (int64_t i = 0; i < length; ++i) line[i] = Pool::term(row[i]);
  for (int64_t more = rows.count - 1; more > 0; --more) {
    row += length;
    for (int64_t i = 0; i < length; ++i) line[i] = Pool::combine(line[i], Pool::term(row[i]));
  }
  for (int64_t x = 0; x < g.width.output; ++x, results += channels) {
    const int64_t origin = x * g.width.stride - g.width.pad_before;
    const int64_t left = std::max<int64_t>(origin, 0);
    const int64_t columns = std::min(origin + g.width.taps, g.width.input) - left;
    const auto count = static_cast<double>(rows.count * columns);
    for (int64_t c = 0; c < channels; ++c) {
      const double* first = line + left * channels + c;
      double total = *first;
      for (int64_t i = 1; i < columns; ++i) total = Pool::combine(total, first[i * channels]);
      results[c] = Pool::result(total, count);
    }
  }
}

// A pixel that is hit exactly stays as it is, even if it is infinite.
double mix(double lower, double upper, double weight) {
  return weight == 0 ? lower : lower * (1 - weight) + upper * weight;
}

}  // namespace

Kernel widened_pool(const KernelRequest& node) {
  if (node.output().elements() == 0) return {};
  const PoolGeometry g = pool_geometry(node);
  const auto pool = node.op() == Op::MAX_POOL_2D  ? pool_line<Maximum>
                    : node.op() == Op::L2_POOL_2D ? pool_line<Mean<true>>
                                                  : pool_line<Mean<false>>;
  const int64_t taps =
      std::min(g.height.taps, g.height.input) * ceil_div(g.width.input, g.width.output) +
      std::min(g.width.taps, g.width.input);
  return over_lines(node, "f32 widened pool", taps, std::bind_front(pool, g));
}

Kernel widened_bilinear_resize(const KernelRequest& node) {
  const Shape& in = node.input(0).shape;
  const Shape& out = node.output().shape;
  if (out[2] > kLongestTable) return {};
  const auto& attributes = node.attributes<ResizeAttributes>();
  const ResizeAxis along_line(attributes, in[2], out[2]);
  std::vector<ResizeAxis::Blend> columns(out[2]);
  for (int64_t x = 0; x < out[2]; ++x) columns[x] = along_line.blend(x);
  const auto blend = [rows = ResizeAxis(attributes, in[1], out[1]), columns = std::move(columns),
                      length = in[2] * in[3],
                      channels = in[3]](const float* image, int64_t y, double* __restrict line,
                                        double* __restrict results) {
    const ResizeAxis::Blend row = rows.blend(y);
    for (int64_t i = 0; i < length; ++i) {
      line[i] = mix(image[row.lower * length + i], image[row.upper * length + i], row.weight);
    }
    for (const auto [lower, upper, weight] : columns) {
      for (int64_t c = 0; c < channels; ++c) {
        *results++ = mix(line[lower * channels + c], line[upper * channels + c], weight);
      }
    }
  };
  return over_lines(node, "f32 widened resize", 8, blend);
}

}  // namespace keel::core::f32
