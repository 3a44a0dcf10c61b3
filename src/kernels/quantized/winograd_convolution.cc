#include "src/kernels/quantized/winograd_convolution.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "subgraph_builder/ops/convolution.h"

namespace keel::core::quantized {
namespace {

using gemm::IndexRange;

constexpr int64_t kTaps = 9;

// Three weights along one axis, as a polynomial at 0, 1, -1, 2, -2 and infinity. The factors are 24
// times the fractions of the interpolation, but for an 8 that the last one gets there.
std::array<int32_t, kWindowSide> transform_taps(int32_t a, int32_t b, int32_t c) {
  return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 3 * c};
}
constexpr int32_t kMostGrowth = 12 * 12;

// Reads weights as steps from their zero point.
class FilterReader {
 public:
  FilterReader(const Value& filter, const gemm::RhsFormat& format)
      : bytes_(filter.as<uint8_t>()), encoding_(format.encoding) {}

  int32_t operator[](int64_t index) const {
    return (bytes_[index] ^ encoding_.flip) - encoding_.zero_point;
  }

 private:
  const uint8_t* bytes_;
  Encoding encoding_;
};

// The results are known modulo 2^26, so no sum with inputs of int8 may reach half of that.
bool has_small_sums(const Value& filter, const gemm::RhsFormat& format, int32_t largest_weight) {
  constexpr int64_t kLimit = (1 << 25) / 128;
  if (format.k * largest_weight < kLimit) return true;
  const FilterReader weights(filter, format);
  for (int64_t first = 0; first < format.n * format.k; first += format.k) {
    int32_t total = 0;
    for (int64_t k = 0; k < format.k; ++k) total += std::abs(weights[first + k]);
    if (total >= kLimit) return false;
  }
  return true;
}

// Calls the GEMM's callback for each line of each run of tiles that lie side by side.
void report_tiles(const gemm::Gemm& gemm, std::span<const TilePlace> tiles, IndexRange columns) {
  const gemm::Lhs& a = gemm.a;
  for (size_t first = 0, last = 0; first < tiles.size(); first = ++last) {
    while (last + 1 < tiles.size() && tiles[last + 1].x != 0) ++last;
    const TilePlace& tile = tiles[first];
    const int64_t end = std::min(tiles[last].x + kTileSide, a.line_rows);
    for (int64_t y = tile.y; y < std::min(tile.y + kTileSide, a.image_lines); ++y) {
      const int64_t line = (tile.image * a.image_lines + y) * a.line_rows;
      (*gemm.on_block)({line + tile.x, line + end}, columns);
    }
  }
}

}  // namespace

bool WinogradConvolution::can_compute(const KernelRequest& node, const gemm::RhsFormat& format) {
  if (node.op() != Op::CONV_2D || format.type == gemm::GemmType::kInt16 || format.groups != 1 ||
      element_bits(format.element) != 8 || tile_routines() == nullptr) {
    return false;
  }
  const ConvGeometry g = conv_geometry(node);
  const auto is_plain = [](const WindowGeometry& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const int32_t largest_weight = 128 + std::abs(format.int8_zero_point());
  return is_plain(g.height) && is_plain(g.width) && kMostGrowth * largest_weight <= INT16_MAX &&
         has_small_sums(node.input(1), format, largest_weight);
}

bool WinogradConvolution::is_preferred(const KernelRequest& node) {
  // With fewer, the transforms cost more than they save.
  constexpr int64_t kFewestChannels = 16;
  constexpr int64_t kMostFilters = 256 * 256;  // They take eight times the memory.
  if (!node.optimizations.enabled("winograd")) return false;
  const auto choice = node.parameters.get<WinogradChoice>(Parameter::kWinograd);
  if (choice != WinogradChoice::kDefault) return choice == WinogradChoice::k4x4;
  // Where only the GEMM uses the CPU's dot products or its wide vectors, it is the faster.
  const Target& target = node.target;
  if (!target.has(Feature::kAvx512Icl) &&
      (!target.has(Feature::kAvx2) || target.has(Feature::kAvxVnni) ||
       target.has(Feature::kAvx512Vnni))) {
    return false;
  }
  const ConvGeometry g = conv_geometry(node);
  const int64_t tiles = ceil_div(g.height.output, kTileSide) * ceil_div(g.width.output, kTileSide);
  // In products of int16, as measured. The transforms add three tenths, and fetching the weights
  // takes as long as six tiles do.
  const double bytes_per_int16 = target.has(Feature::kAvx512Icl) ? 2 : 1.4;
  const auto pixels = static_cast<double>(g.batch * g.height.output * g.width.output);
  const double cost = kPositions * (1.3 * static_cast<double>(g.batch * tiles) + 6);
  return cost < kTaps * pixels / bytes_per_int16 &&
         std::min(g.input_channels, g.output_channels) >= kFewestChannels &&
         g.input_channels * g.output_channels <= kMostFilters;
}

WinogradConvolution::WinogradConvolution(const KernelRequest& node, const gemm::RhsFormat& format,
                                         ScratchLayout& scratch)
    : format_(format),
      channels_(format.k / kTaps),
      tiles_down_(ceil_div(node.output().shape[1], kTileSide)),
      tiles_across_(ceil_div(node.output().shape[2], kTileSide)),
      tiles_(node.output().shape[0] * tiles_down_ * tiles_across_) {
  const int64_t nr = routines_->panel_columns;
  const int64_t strip = routines_->strip_tiles;
  const int64_t tile_inputs = kPositions * round_up(channels_, nr);
  // Each block reads all the weights, so blocks are long. Threads get equally many, unless that
  // makes them too short.
  const int64_t most_tiles = kPositions / strip * strip;
  const int64_t fewest_blocks = ceil_div(tiles_, most_tiles);
  const int64_t even_blocks = round_up(fewest_blocks, static_cast<int64_t>(node.threads.size()));
  blocks_ = 2 * tiles_ >= 3 * strip * even_blocks ? even_blocks : fewest_blocks;
  inputs_ = scratch.add<int16_t>(most_tiles * tile_inputs, node.threads.size());
  sums_ = scratch.add<int32_t>(most_tiles * kPositions * nr, node.threads.size());

  const Value& filter = node.input(1);
  const int64_t bytes = sums_offset() + format.n * int64_t{sizeof(int32_t)};
  const auto fill = [&](std::byte* packed) {
    std::memset(packed, 0, bytes);
    node.threads.parallel_for(format.n, 8 * column_weights(),
                              [&](int64_t begin, int64_t end, size_t) {
                                for (int64_t column = begin; column < end; ++column)
                                  transform_filter(filter, column, packed);
                              });
  };
  weights_ = node.weights.find_or_create(digest_of("int16 winograd", nr, fingerprint(filter)),
                                         WeightCache::Kind::kPacked, bytes, fill);
}

void WinogradConvolution::transform_filter(const Value& filter, int64_t column,
                                           std::byte* packed) const {
  const int64_t first = column - column % routines_->panel_columns;
  const int64_t width = std::min(routines_->panel_columns, padded_columns() - first);
  const int64_t position_stride = width * round_up(channels_, 2);
  auto* panel = reinterpret_cast<int16_t*>(packed) + first * column_weights();
  const FilterReader weights(filter, format_);
  int32_t sum = 0;
  for (int64_t c = 0; c < channels_; ++c) {
    std::array<int32_t, kTaps> taps{};
    for (int64_t i = 0; i < kTaps; ++i) {
      taps[i] = weights[(column * kTaps + i) * channels_ + c];
      sum += taps[i];
    }
    const std::array lines = {transform_taps(taps[0], taps[1], taps[2]),
                              transform_taps(taps[3], taps[4], taps[5]),
                              transform_taps(taps[6], taps[7], taps[8])};
    int16_t* out = panel + (c / 2 * width + column - first) * 2 + c % 2;
    for (int64_t x = 0; x < kWindowSide; ++x) {
      const auto values = transform_taps(lines[0][x], lines[1][x], lines[2][x]);
      for (int64_t y = 0; y < kWindowSide; ++y) {
        out[(y * kWindowSide + x) * position_stride] = static_cast<int16_t>(values[y]);
      }
    }
  }
  reinterpret_cast<int32_t*>(packed + sums_offset())[column] = sum;
}

std::vector<int32_t> WinogradConvolution::initial_sums(uint8_t zero_point,
                                                       std::span<const int32_t> biases) const {
  const auto* sums = reinterpret_cast<const int32_t*>(weights_.data() + sums_offset());
  std::vector<int32_t> initial(format_.n + gemm::kColumnPadding);
  for (int64_t c = 0; c < format_.n; ++c) {
    initial[c] = format_.type == gemm::GemmType::kInt8
                     ? static_cast<int32_t>(int64_t{biases[c]} + (128 - zero_point) * sums[c])
                     : sums[c];
  }
  return initial;
}

void WinogradConvolution::run_block(const gemm::Gemm& gemm, const KernelCall& call, size_t thread,
                                    int64_t index, IndexRange panels) const {
  const IndexRange range = gemm::part_of(tiles_, blocks_, index, routines_->strip_tiles / 2);
  std::array<TilePlace, kPositions> places;
  for (int64_t tile = range.begin; tile < range.end; ++tile) {
    const int64_t line = tile / tiles_across_;
    places[tile - range.begin] = {line / tiles_down_, line % tiles_down_ * kTileSide,
                                  tile % tiles_across_ * kTileSide};
  }
  const TileBlock block{gemm, std::span(places).first(range.size()), channels_,
                        inputs_.in(call, thread), sums_.in(call, thread)};
  const int64_t nr = routines_->panel_columns;
  routines_->transform_inputs(block);
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    routines_->multiply_panel(block, panel * nr);
  }
  if (gemm.on_block != nullptr) {
    report_tiles(gemm, block.tiles, {panels.begin * nr, std::min(panels.end * nr, format_.n)});
  }
}

void WinogradConvolution::multiply(const gemm::Gemm& gemm, const KernelCall& call) const {
  // Threads take whole blocks where there are enough. Otherwise they share the panels of a block,
  // and each transforms its inputs.
  const int64_t panels = ceil_div(format_.n, routines_->panel_columns);
  const auto threads = static_cast<int64_t>(call.threads.size());
  const int64_t parts = blocks_ % threads == 0 ? 1 : std::min(threads, panels);
  const auto run_parts = [&](int64_t begin, int64_t end, size_t thread) {
    while (begin < end) {
      const int64_t first = begin % parts;
      const int64_t count = std::min(parts - first, end - begin);
      run_block(gemm, call, thread, begin / parts,
                {panels * first / parts, panels * (first + count) / parts});
      begin += count;
    }
  };
  call.threads.parallel_for(blocks_ * parts, ceil_div(gemm.config.work, blocks_ * parts),
                            run_parts);
}

}  // namespace keel::core::quantized
