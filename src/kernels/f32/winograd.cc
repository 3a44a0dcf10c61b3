// A 3x3 convolution by Winograd's method. A block of tiles is transformed, multiplied by the
// transformed filter at each position of a patch, and transformed back.
#include <algorithm>

#include "base/arithmetic.h"
#include "src/kernels/f32/winograd_rows.h"
#include "src/kernels/f32/winograd_transforms.h"
#include "src/kernels/gemm/microkernel.h"

namespace keel::core::f32 {
namespace {

constexpr int64_t kMostSharedTiles = 96;

int64_t count_tiles(const ConvGeometry& g, int64_t size) {
  return ceil_div(g.height.output, size) * ceil_div(g.width.output, size);
}

// Whether it is a plain 3x3 convolution with channels enough to be worth the transforms.
bool suits_square_tiles(const Layer& layer, const Target& target) {
  const int64_t fewest_channels = multiplies_on_neon(target) ? 8 : 12;
  const ConvGeometry& g = layer.geometry;
  const auto is_plain = [](const WindowGeometry& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return layer.kind == LayerKind::kConvolution && g.groups == 1 && is_plain(g.height) &&
         is_plain(g.width) && std::min(g.input_channels, g.output_channels) >= fewest_channels;
}

// 1 stands for the direct method.
int64_t choose_tile_size(const ConvGeometry& g, const Parameters& parameters) {
  switch (parameters.get<WinogradChoice>(Parameter::kWinograd)) {
    case WinogradChoice::kOff: return 1;
    case WinogradChoice::k2x2: return 2;
    case WinogradChoice::k4x4: return 4;
    case WinogradChoice::kDefault: break;
  }
  const auto cost = [&](int64_t size) {
    return (size + 2) * (size + 2) * (count_tiles(g, size) + kRowsPerFetch);
  };
  const int64_t size = cost(4) < cost(2) ? 4 : 2;
  const bool is_compact =
      (size + 2) * (size + 2) * g.input_channels * g.output_channels <= kMostPackedFloats;
  return is_compact && 5 * cost(size) < 4 * cost(1) ? size : 1;
}

template <typename T>
struct Winograd {
  static constexpr int64_t kFloatBytes = sizeof(T);

  ConvGeometry g;
  size_t filter;
  int64_t size;
  gemm::Config config;  // Of the GEMM at one position.
  int64_t positions = (size + 2) * (size + 2);
  int64_t tiles = count_tiles(g, size);
  WinogradTransforms<T> transforms = winograd_transforms<T>(size);
  int64_t input_width = round_up(g.input_channels, vector_lanes<T>());
  int64_t output_width = config.b.n;
  int64_t weights_stride = odd_lines<T>(config.matrix_bytes / kFloatBytes);
  Weights weights;
  int64_t blocks = 1;
  bool shares_blocks = false;  // Otherwise each thread has blocks of its own.
  size_t blocks_bytes = 0;     // In scratch memory, before that of the GEMMs.

  int64_t block_tiles() const { return ceil_div(tiles, blocks); }
  int64_t patches_stride() const { return odd_lines<T>(block_tiles() * input_width); }
  int64_t products_stride() const { return odd_lines<T>(block_tiles() * output_width); }
  int64_t block_floats() const { return positions * (patches_stride() + products_stride()); }
  int64_t tile_work() const { return 2 * positions * g.input_channels * g.output_channels; }

  void choose_blocks(int64_t threads, const Target& target) {
    const int64_t l2_floats = target.l2_bytes / kFloatBytes;
    // A block should fit L2, but must have rows enough to hide its weights.
    const int64_t fitting =
        std::max(l2_floats * 3 / 8 / (positions * (input_width + output_width)), kFewestBlockTiles);
    // A filter far larger than L2 is read only once, in one block that the threads share.
    shares_blocks =
        positions * weights_stride > 4 * l2_floats || tiles < threads * kFewestBlockTiles / 3;
    blocks = shares_blocks ? ceil_div(tiles, kMostSharedTiles)
                           : round_up(ceil_div(tiles, fitting), threads);
  }

  // Packs each tap of a panel's columns as the microkernel wants it, and transforms what results.
  // All that is done in float32, so that a float16 is rounded only once.
  void pack_filter(const float* source, T* packed, ThreadPool& threads) const {
    constexpr bool kRounds = std::is_same_v<T, Half>;
    const auto pack_tap = kRounds ? gemm::pack_float_panel : config.microkernel->rhs.pack;
    const auto transform = winograd_transforms<float>(size).filter;
    constexpr int64_t kTaps = 9;
    const int64_t nr = config.panel_columns;
    const int64_t panel_floats = config.panel_bytes / kFloatBytes;
    const int64_t panels = ceil_div(output_width, nr);
    const auto pack_panels = [&](int64_t begin, int64_t end, size_t /*thread*/) {
      const Buffer taps((kTaps + (kRounds ? positions : 0)) * panel_floats * sizeof(float));
      for (int64_t index = begin; index < end; ++index) {
        const int64_t columns = std::min(nr, g.output_channels - index * nr);
        if (columns < nr) std::fill_n(taps.as<float>(), kTaps * panel_floats, 0.0F);
        for (int64_t tap = 0; tap < kTaps && columns > 0; ++tap) {
          pack_tap({config, source, index * nr * config.b.stride + tap * config.b.k, columns},
                   taps.data() + tap * panel_floats * sizeof(float), nullptr);
        }
        T* const to = packed + index * panel_floats;
        if constexpr (kRounds) {
          float* const wide = taps.as<float>() + kTaps * panel_floats;
          transform(taps.as<float>(), panel_floats, wide, panel_floats);
          for (int64_t i = 0; i < positions; ++i) {
            round_floats(std::span(wide + i * panel_floats, panel_floats), to + i * weights_stride);
          }
        } else {
          transform(taps.as<float>(), panel_floats, to, weights_stride);
        }
      }
    };
    threads.parallel_for(panels, 16 * positions * panel_floats, pack_panels);
    for (int64_t position = 0; position < positions; ++position) {
      T* matrix = packed + position * weights_stride;
      std::fill(matrix + panels * panel_floats, matrix + weights_stride, T{});
    }
  }

  void run(const LayerCall<T>& call) const {
    if (shares_blocks) {
      for (int64_t block = 0; block < blocks; ++block) run_block(call, block, 0);
      return;
    }
    call.threads->parallel_for(blocks, block_tiles() * tile_work(),
                               [&](int64_t begin, int64_t end, size_t thread) {
                                 for (int64_t i = begin; i < end; ++i) run_block(call, i, thread);
                               });
  }

  void run_block(const LayerCall<T>& call, int64_t index, size_t thread) const {
    const IndexRange range = part_of(tiles, blocks, index);
    T* patches = reinterpret_cast<T*>(call.scratch) + thread * block_floats();
    const WinogradBlock<T> block{
        {g, call, call.node.template input<float>(filter)},
        ceil_div(g.width.output, size),
        range.begin,
        {patches, input_width, patches_stride()},
        {patches + positions * patches_stride(), output_width, products_stride()}};
    const auto for_each = [&](int64_t count, int64_t work,
                              FunctionRef<void(IndexRange, size_t)> task) {
      if (!shares_blocks) return task({0, count}, thread);
      call.threads->parallel_for(count, work, [&](int64_t begin, int64_t end, size_t worker) {
        task({begin, end}, worker);
      });
    };
    for_each(range.size(), 16 * positions * input_width,
             [&](IndexRange some, size_t) { transforms.input(block, some); });
    for_each(positions, range.size() * tile_work() / positions,
             [&](IndexRange some, size_t worker) {
               for (int64_t i = some.begin; i < some.end; ++i)
                 multiply_at(block, range.size(), i, worker);
             });
    for_each(range.size(), 16 * positions * output_width,
             [&](IndexRange some, size_t) { transforms.output(block, some); });
  }

  // It computes the columns that round up the last vector too, so that all of them are finite.
  void multiply_at(const WinogradBlock<T>& block, int64_t rows, int64_t position,
                   size_t thread) const {
    const EpilogueOf<T> no_steps;
    gemm::Gemm operands{
        .config = config,
        .m = rows,
        .a = {block.patches.data + position * block.patches.position_stride, input_width,
              g.input_channels},
        .b = weights.as<T>() + position * weights_stride,
        .c = block.products.data + position * block.products.position_stride,
        .c_stride = output_width,
        .scratch = block.call.scratch + blocks_bytes + thread * config.scratch_bytes,
        .next_b_bytes = weights_stride * kFloatBytes};
    operands.set_epilogue(no_steps);
    gemm::multiply(operands);
  }
};

}  // namespace

template <typename T>
LayerKernel<T> winograd_layer(const LayerRequest& request) {
  const KernelRequest& node = request.node;
  const ConvGeometry& g = request.layer.geometry;
  if (!request.is_alone || !node.optimizations.enabled("winograd")) return {};
  if (!suits_square_tiles(request.layer, node.target)) return row_winograd_layer<T>(request);
  const int64_t size = choose_tile_size(g, node.parameters);
  if (size == 1) return {};
  const gemm::Config config =
      position_config<T>(node,
                         {.k = g.input_channels,
                          .n = round_up(g.output_channels, vector_lanes<T>()),
                          .stride = 9 * g.input_channels,
                          .transposed = true},
                         std::min(count_tiles(g, size), kMostSharedTiles));
  Winograd<T> w{.g = g, .filter = request.layer.filter, .size = size, .config = config};
  const auto threads = static_cast<int64_t>(node.threads.size());
  w.choose_blocks(threads, node.target);
  w.weights = node.weights.find_or_create(
      digest_of("f32 winograd", size, gemm::layout_of(config), fingerprint(request.filter())),
      WeightCache::Kind::kPacked, w.positions * w.weights_stride * sizeof(T), [&](std::byte* to) {
        w.pack_filter(request.filter().as<float>(), reinterpret_cast<T*>(to), node.threads);
      });
  w.blocks_bytes = w.block_floats() * (w.shares_blocks ? 1 : threads) * sizeof(T);
  const size_t scratch_bytes = w.blocks_bytes + threads * config.scratch_bytes;
  return {.run = [w = std::move(w)](const LayerCall<T>& call) { w.run(call); },
          .name = KEEL_LAYER_NAME(T, "winograd"),
          .scratch_bytes = scratch_bytes,
          .divides_itself = true,
          .reads_filter = true,
          .tunable = config.tunable()};
}

KEEL_INSTANTIATE_LAYER(winograd_layer);

}  // namespace keel::core::f32

bool keel::core::suits_winograd(const Layer& layer, const Target& target) {
  return f32::suits_square_tiles(layer, target) || f32::suits_row_winograd(layer, target);
}
