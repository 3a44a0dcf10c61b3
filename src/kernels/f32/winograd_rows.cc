#include "src/kernels/f32/winograd_rows.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/arithmetic.h"

namespace keel::core::f32 {
namespace {

// How the method sees a layer.
struct RowShape {
  ConvGeometry g;
  int64_t groups = ceil_div(g.width.taps - 1, kRowTilePixels);
  int64_t positions = g.width.taps % kRowTilePixels == 1 ? kRowPositions : kRowPositions - 1;
  int64_t lines = g.height.output * g.width.dilation;
  int64_t line_tiles = ceil_div(ceil_div(g.width.output, g.width.dilation), kRowTilePixels);
  int64_t k = g.height.taps * groups * g.input_channels;  // Of the GEMM at one position.
  // What a block reads beyond its own lines and tiles.
  int64_t more_lines = (g.height.extent() - 1) * g.width.dilation;
  int64_t more_patches = groups - 1;
};

bool applies(const Layer& layer) {
  const ConvGeometry& g = layer.geometry;
  return layer.kind == LayerKind::kConvolution && g.groups == 1 && g.width.taps >= 3 &&
         g.width.stride == 1 && g.height.stride == 1 && g.width.dilation <= g.width.output;
}

int64_t gemm_lanes(const Target& target) {
  return target.has(Feature::kAvx512Icl) ? 16 : target.has(Feature::kAvx2) ? 8 : 4;
}

// The columns that the GEMM has lanes for. On x86 it has microkernels for a half or a quarter.
int64_t lanes_for(int64_t columns, int64_t lanes) {
  return round_up(columns, 2 * columns <= lanes ? 4 : lanes);
}

// Compares the multiply-adds of one lane, and what takes as long.
bool beats_direct_method(const Layer& layer, const Target& target) {
  const int64_t lanes = gemm_lanes(target);
  // For each lane of a patch or tile: modelled on NEON, and measured on Zen 4.
  const double to_transform = target.has(Feature::kNeon) ? 56 : 40;
  const RowShape shape{layer.geometry};
  const ConvGeometry& g = shape.g;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double columns = real(lanes_for(g.output_channels, lanes));
  const double tiles = real(shape.lines * shape.line_tiles);
  const double patches =
      real(shape.lines + shape.more_lines) * real(shape.line_tiles + shape.more_patches);
  const double weights = real(shape.positions * shape.k) * columns;
  const double cost = (tiles + kRowsPerFetch) * weights +
                      to_transform * (patches * real(round_up(g.input_channels, lanes)) +
                                      tiles * real(round_up(g.output_channels, lanes)));
  const double direct =
      real(g.height.output * g.width.output + kRowsPerFetch) * real(layer.weights());
  return weights <= kMostPackedFloats && cost < 0.85 * direct;
}

// What a group's tap is multiplied by in the filter of a position: the point's power, over the
// product of its distances from the other points.
double row_filter_factor(int64_t position, int64_t tap) {
  constexpr double kPoints[] = {0, 1, -1, 2, -2, 0.5, -0.5};
  if (position == kRowPositions - 1) return tap == kRowTilePixels ? 1 : 0;
  double factor = std::pow(kPoints[position], tap);
  for (const double other : kPoints) {
    if (other != kPoints[position]) factor /= kPoints[position] - other;
  }
  return factor;
}

// For each position, a matrix of `columns` rows of k weights.
std::vector<float> transform_filter(const RowShape& shape, const float* filter, int64_t columns) {
  const ConvGeometry& g = shape.g;
  const int64_t channels = g.input_channels;
  std::vector<float> matrices(shape.positions * columns * shape.k);
  for (int64_t position = 0; position < shape.positions; ++position) {
    float* const matrix = &matrices[position * columns * shape.k];
    for (int64_t tap = 0; tap < g.width.taps; ++tap) {
      const int64_t group = std::min(tap / kRowTilePixels, shape.groups - 1);
      const auto factor =
          static_cast<float>(row_filter_factor(position, tap - group * kRowTilePixels));
      for (int64_t row = 0; row < g.output_channels * g.height.taps && factor != 0; ++row) {
        const float* from = filter + (row * g.width.taps + tap) * channels;
        float* to = matrix + (row * shape.groups + group) * channels;
        for (int64_t c = 0; c < channels; ++c) to[c] += factor * from[c];
      }
    }
  }
  return matrices;
}

// How the lines and their tiles are cut into blocks, each of which one thread computes.
struct RowBlocking {
  int64_t down;
  int64_t across;
  int64_t lines;  // The most of a block.
  int64_t tiles;
};

template <typename T>
RowBlocking choose_blocks(const RowShape& shape, int64_t threads, const Target& target) {
  const int64_t tile_bytes =
      shape.positions * (shape.g.input_channels + shape.g.output_channels) * int64_t{sizeof(T)};
  const int64_t fitting = std::max(target.l2_bytes * 3 / 8 / tile_bytes, kFewestBlockTiles);
  // The lines that two blocks both transform should be few beside their own.
  const int64_t fewest_lines = std::min(4 * shape.more_lines + 1, shape.lines);
  const int64_t most_tiles = std::max(fitting / fewest_lines, 2 * shape.more_patches + 4);
  int64_t across = ceil_div(shape.line_tiles, most_tiles);
  int64_t down =
      ceil_div(shape.lines, std::max(fitting / ceil_div(shape.line_tiles, across), fewest_lines));
  if (down * across % threads != 0) {
    if (shape.lines >= round_up(down, threads)) {
      down = round_up(down, threads);
    } else {
      across = std::min(round_up(across, threads), shape.line_tiles);
    }
  }
  return {down, across, ceil_div(shape.lines, down), ceil_div(shape.line_tiles, across)};
}

template <typename T>
struct RowWinograd : RowShape {
  size_t filter;
  RowBlocking blocks;
  gemm::Config config;
  Weights weights;
  int64_t line_floats = (blocks.tiles + more_patches) * g.input_channels;
  int64_t patches_stride =
      odd_lines<T>((blocks.lines + more_lines) * line_floats + vector_lanes<T>());
  int64_t products_stride =
      odd_lines<T>(blocks.lines * blocks.tiles * config.b.n + vector_lanes<T>());
  std::vector<int64_t> segments;

  size_t matrices_bytes() const {
    return checked_mul(patches_stride + products_stride, positions * int64_t{sizeof(T)});
  }
  size_t thread_bytes() const { return matrices_bytes() + config.scratch_bytes; }

  void run(const LayerCall<T>& call) const {
    const int64_t work = 2 * blocks.lines * blocks.tiles * positions * k * config.b.n;
    call.threads->parallel_for(blocks.down * blocks.across, work,
                               [&](int64_t begin, int64_t end, size_t thread) {
                                 for (int64_t i = begin; i < end; ++i) run_block(call, i, thread);
                               });
  }

  void run_block(const LayerCall<T>& call, int64_t index, size_t thread) const {
    const IndexRange some_lines = part_of(lines, blocks.down, index / blocks.across);
    const IndexRange tiles = part_of(line_tiles, blocks.across, index % blocks.across);
    std::byte* const scratch = call.scratch + thread * thread_bytes();
    auto* const patches = reinterpret_cast<T*>(scratch);
    T* const products = patches + positions * patches_stride;
    const WinogradCall<T> whole{g, call, call.node.template input<float>(filter)};
    // Every block has as many patches in a line, so that the segments are the same for all.
    transform_row_patches<T>({whole,
                              positions,
                              {some_lines.begin, some_lines.end + more_lines},
                              {tiles.begin, tiles.begin + blocks.tiles + more_patches},
                              {patches, g.input_channels, patches_stride}});
    for (int64_t position = 0; position < positions; ++position) {
      const EpilogueOf<T> no_steps;
      gemm::Gemm operands{.config = config,
                          .m = some_lines.size() * tiles.size(),
                          .a = {.data = patches + position * patches_stride,
                                .stride = g.input_channels,
                                .k = groups * g.input_channels,
                                .line_rows = tiles.size(),
                                .line_stride = line_floats,
                                .segments = segments},
                          .b = weights.data() + position * config.matrix_bytes,
                          .c = products + position * products_stride,
                          .c_stride = config.b.n,
                          .scratch = scratch + matrices_bytes(),
                          .next_b_bytes = config.matrix_bytes};
      operands.set_epilogue(no_steps);
      gemm::multiply(operands);
    }
    transform_row_products<T>(
        {whole, positions, some_lines, tiles, {products, config.b.n, products_stride}});
  }
};

}  // namespace

bool suits_row_winograd(const Layer& layer, const Target& target) {
  return (multiplies_on_neon(target) || target.has(Feature::kAvx2)) && applies(layer) &&
         beats_direct_method(layer, target);
}

template <typename T>
LayerKernel<T> row_winograd_layer(const LayerRequest& request) {
  const KernelRequest& node = request.node;
  const auto choice = node.parameters.get<WinogradChoice>(Parameter::kWinograd);
  if (choice == WinogradChoice::kDefault
          ? !suits_row_winograd(request.layer, node.target)
          : choice != WinogradChoice::k4x4 || !applies(request.layer)) {
    return {};
  }
  const RowShape shape{request.layer.geometry};
  const ConvGeometry& g = shape.g;
  const auto threads = static_cast<int64_t>(node.threads.size());
  const RowBlocking blocks = choose_blocks<T>(shape, threads, node.target);
  // The columns that round up the last vector are computed too, so that all of them are finite.
  // Fewer than would fill half of it have faster microkernels, and then the next rows fill it.
  const gemm::Config config =
      position_config<T>(node,
                         {.k = shape.k,
                          .n = lanes_for(g.output_channels, vector_lanes<T>()),
                          .stride = shape.k,
                          .transposed = true,
                          .segments = g.height.taps},
                         blocks.lines * blocks.tiles);
  std::vector<float> matrices;
  const auto transformed = [&] {
    matrices = transform_filter(shape, request.filter().as<float>(), config.b.n);
    return matrices.data();
  };
  const Digest identity =
      digest_of("f32 row winograd", g.height.taps, g.width.taps, fingerprint(request.filter()));
  RowWinograd<T> w{shape, request.layer.filter, blocks, config,
                   gemm::find_or_pack(node.weights, node.threads, config, identity, shape.positions,
                                      transformed)};
  for (int64_t y = 0; y < g.height.taps; ++y) {
    w.segments.push_back(y * g.height.dilation * g.width.dilation * w.line_floats);
  }
  const size_t scratch_bytes = checked_mul(w.thread_bytes(), threads);
  return {.run = [w = std::move(w)](const LayerCall<T>& call) { w.run(call); },
          .name = KEEL_LAYER_NAME(T, "row winograd"),
          .scratch_bytes = scratch_bytes,
          .divides_itself = true,
          .reads_filter = true,
          .tunable = config.tunable()};
}

KEEL_INSTANTIATE_LAYER(row_winograd_layer);

}  // namespace keel::core::f32
