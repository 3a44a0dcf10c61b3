// Runs a chain of layers band by band: each thread takes a share of the last layer's rows, and each
// layer asks the one before it for just the rows that it lacks.
#include "src/kernels/f32/chain.h"

#include <algorithm>
#include <vector>

#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/f32/float16/layer_function.h"
#include "src/kernels/f32/layer.h"
#include "src/kernels/f32/layer_function.h"
#include "src/kernels/f32/sparse_pointwise.h"

namespace keel::core::f32 {
namespace {

// Enough to make the cost of a call, and the ragged last tile of a GEMM, small.
constexpr int64_t kBandPixels = 96;
// Each piece of a thread's share computes anew the rows that its first windows overlap.
constexpr int64_t kFewestPieceRows = 12;
// What moving one float costs, in the operations that ThreadPool counts.
constexpr int64_t kWorkPerFloat = 8;

// A layer of a chain.
template <typename T>
struct Link {
  Layer layer;
  LayerKernel<T> kernel;
  std::optional<LayerFunction<T>> function;
  ScratchArray<std::byte> scratch;
  // Where all links but the first keep their input.
  ScratchArray<T> buffer;
  int64_t buffer_rows = 0;
};

// One thread's work on one image.
template <typename T>
class ImageRun {
 public:
  ImageRun(std::span<const Link<T>> links, const KernelCall& call, int64_t image, size_t thread)
      : links_(links), call_(call), image_(image), thread_(thread) {}

  // Bands must come in order.
  void produce(size_t index, IndexRange rows, T* output) {
    const Link<T>& link = links_[index];
    const Layer& layer = link.layer;
    const int64_t first_pixel =
        (image_ * layer.geometry.height.output + rows.begin) * layer.geometry.width.output;
    if (layer.kind == LayerKind::kJoin) {
      return join(layer, {first_pixel, first_pixel + rows.size() * layer.geometry.width.output},
                  output);
    }
    const ImageRows<T> input = gather_input(index, rows);
    EpilogueOf<T> epilogue(operand(layer.bias));
    for (const LayerStep& step : layer.steps) {
      const int64_t stride = step.per_pixel ? step.channels : 0;
      epilogue.then({step.kind, step.bounds, operand(step.operand) + first_pixel * stride, stride,
                     step.channels});
    }
    const LayerFunction<T>* function = link.function ? &*link.function : nullptr;
    const bool is_left_to_kernel = function != nullptr && function->fits(link.kernel.function_unit);
    link.kernel.run({call_, input, rows, output, epilogue, link.scratch.in(call_, thread_),
                     link.kernel.divides_itself ? &call_.threads : nullptr,
                     is_left_to_kernel ? function : nullptr});
    if (function != nullptr && !is_left_to_kernel) {
      apply_function(link, output, rows.size() * layer.output_row());
    }
  }

 private:
  const T* operand(size_t input) const {
    return input == kNoInput ? nullptr : call_.input<T>(input);
  }

  void join(const Layer& layer, IndexRange pixels, T* output) const {
    for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      for (const auto [input, channels] : layer.parts) {
        output = std::copy_n(operand(input) + pixel * channels, channels, output);
      }
    }
  }

  void apply_function(const Link<T>& link, T* results, int64_t count) const {
    if (!link.kernel.divides_itself) {
      link.function->apply(results, count, call_, thread_);
      return;
    }
    call_.threads.parallel_for(
        count / kFunctionChannels, kFunctionChannels * link.layer.function->program->cost,
        [&](int64_t begin, int64_t end, size_t thread) {
          link.function->apply(results + begin * kFunctionChannels,
                               (end - begin) * kFunctionChannels, call_, thread);
        });
  }

  ImageRows<T> gather_input(size_t index, IndexRange rows) {
    const Link<T>& link = links_[index];
    const WindowGeometry& axis = link.layer.geometry.height;
    const int64_t stride = link.layer.input_row();
    if (index == 0)
      return {operand(link.layer.image) + image_ * axis.input * stride, stride, 0, axis.input};
    T* buffer = link.buffer.in(call_, thread_);
    if (link.layer.kind != LayerKind::kDepthwise) {
      produce(index - 1, rows, buffer);
      return {buffer, stride, rows.begin, rows.size()};
    }
    const int64_t end =
        std::min((rows.end - 1) * axis.stride + axis.extent() - axis.pad_before, axis.input);
    int64_t row = std::max(rows.begin * axis.stride - axis.pad_before, ring_end_);
    while (row < end) {
      const int64_t slot = row % link.buffer_rows;
      ring_end_ = std::min(end, row + link.buffer_rows - slot);
      produce(index - 1, {row, ring_end_}, buffer + slot * stride);
      row = ring_end_;
    }
    return {buffer, stride, 0, link.buffer_rows};
  }

  std::span<const Link<T>> links_;
  const KernelCall& call_;
  int64_t image_;
  size_t thread_;
  int64_t ring_end_ = 0;  // The first row that the chain's one depthwise layer has not been given.
};

template <typename T>
struct Chain {
  std::vector<Link<T>> links;
  int64_t band_rows = 0;
  int64_t parts = 1;

  void run(const KernelCall& call) const {
    const ConvGeometry& g = links.back().layer.geometry;
    const int64_t rows = g.batch * g.height.output;
    if (parts == 1) {
      run_rows(call, {0, rows}, 0);
      return;
    }
    call.threads.parallel_for(parts, ThreadPool::kSmallestParallelWork,
                              [&](int64_t begin, int64_t end, size_t thread) {
                                run_rows(call, {rows * begin / parts, rows * end / parts}, thread);
                              });
  }

  // The rows count through all images.
  void run_rows(const KernelCall& call, IndexRange rows, size_t thread) const {
    const Layer& last = links.back().layer;
    const int64_t height = last.geometry.height.output;
    for (int64_t image = rows.begin / height; image * height < rows.end; ++image) {
      const int64_t top = image * height;
      const int64_t end = std::min(rows.end - top, height);
      ImageRun<T> run(links, call, image, thread);
      for (int64_t row = std::max<int64_t>(rows.begin - top, 0); row < end; row += band_rows) {
        run.produce(links.size() - 1, {row, std::min(row + band_rows, end)},
                    call.output<T>() + (top + row) * last.output_row());
      }
    }
  }
};

template <typename T>
LayerKernel<T> layer_kernel(const LayerRequest& request) {
  switch (request.layer.kind) {
    case LayerKind::kConvolution: {
      if (LayerKernel<T> sparse = sparse_pointwise_layer<T>(request); sparse.run) return sparse;
      LayerKernel<T> winograd = winograd_layer<T>(request);
      return winograd.run ? winograd : convolution_layer<T>(request);
    }
    case LayerKind::kDepthwise: return depthwise_layer<T>(request);
    case LayerKind::kUpConvolution: return up_convolution_layer<T>(request);
    case LayerKind::kResize: return resize_layer<T>(request);
    case LayerKind::kJoin: return {};
    default: return pooling_layer<T>(request);
  }
}

double work_of(const Layer& layer) {
  const ConvGeometry& g = layer.geometry;
  const auto results = static_cast<double>(g.batch * g.height.output * layer.output_row());
  return results * static_cast<double>(2 * layer.depth() + kWorkPerFloat);
}

template <typename T>
int64_t choose_band_rows(std::span<const Layer> layers, const KernelRequest& node) {
  const Layer& last = layers.back();
  const ConvGeometry& g = last.geometry;
  if (const int64_t rows = node.parameters.get(Parameter::kBand))
    return std::min(rows, g.height.output);
  // Bands serve only to keep copies in the cache.
  if (layers.size() == 1 && last.kind != LayerKind::kConvolution && !last.function)
    return g.height.output;
  int64_t widest = 0;
  for (const Layer& layer : layers) widest = std::max(widest, layer.input_row());
  const int64_t elements_in_half_l1 = node.target.l1_bytes / 2 / int64_t{sizeof(T)};
  const int64_t rows =
      std::max(ceil_div(kBandPixels, g.width.output), elements_in_half_l1 / widest);
  return std::min(rows, g.height.output);
}

template <typename T>
uint64_t overwritable_operands(const Link<T>& last) {
  uint64_t inputs = 0;
  for (const LayerStep& step : last.layer.steps) {
    if (step.per_pixel && last.kernel.writes_once) inputs |= input_bit(step.operand);
  }
  return inputs;
}

template <typename T>
const char* chain_name(std::span<const Link<T>> links) {
  const auto depthwise = std::ranges::find(links, LayerKind::kDepthwise,
                                           [](const Link<T>& link) { return link.layer.kind; });
  if (links.size() == 1) return links[0].kernel.name;
  if (depthwise == links.end()) return KEEL_LAYER_NAME(T, "layer+pointwise");
  if (depthwise == links.begin()) return KEEL_LAYER_NAME(T, "depthwise+pointwise");
  return depthwise + 1 == links.end() ? KEEL_LAYER_NAME(T, "layer+depthwise")
                                      : KEEL_LAYER_NAME(T, "layer+depthwise+pointwise");
}

template <typename T>
Kernel make_chain(const KernelRequest& node, std::vector<Layer> layers) {
  if (layers.size() == 1 && layers[0].is_pointwise()) {
    // All the images make one GEMM.
    ConvGeometry& g = layers[0].geometry;
    g.height.input = g.height.output = g.batch * g.height.output;
    g.height.stride = g.batch = 1;
  }
  Chain<T> chain{std::vector<Link<T>>(layers.size()), choose_band_rows<T>(layers, node)};
  Kernel kernel;
  ScratchLayout scratch;
  const size_t threads = node.threads.size();
  double work = 0;
  int64_t rows = chain.band_rows;
  for (size_t index = layers.size(); index-- > 0;) {
    Link<T>& link = chain.links[index];
    link.layer = std::move(layers[index]);
    link.kernel = layer_kernel<T>({node, link.layer, rows, layers.size() == 1});
    link.scratch = scratch.add<std::byte>(static_cast<int64_t>(link.kernel.scratch_bytes),
                                          link.kernel.divides_itself ? 1 : threads);
    if (link.layer.function) link.function.emplace(*link.layer.function, node, scratch);
    if (!link.kernel.reads_filter) kernel.packed_inputs |= input_bit(link.layer.filter);
    kernel.tunable |= link.kernel.tunable;
    work += work_of(link.layer);
    if (index == 0) break;
    const WindowGeometry& axis = link.layer.geometry.height;
    rows = link.buffer_rows = std::min((rows - 1) * axis.stride + axis.extent(), axis.input);
    link.buffer = scratch.add<T>(rows * link.layer.input_row() + vector_lanes<T>(), threads);
  }
  const Link<T>& last = chain.links.back();
  const ConvGeometry& g = last.layer.geometry;
  if (last.kernel.divides_itself) {
    chain.band_rows = g.height.output;
  } else if (node.threads.is_worth_threads(work)) {
    const int64_t all_rows = g.batch * g.height.output;
    const int64_t shares = std::min(static_cast<int64_t>(threads), all_rows);
    const int64_t piece_rows =
        std::max(std::min(chain.band_rows, 2 * kFewestPieceRows), kFewestPieceRows);
    chain.parts = shares * std::clamp<int64_t>(all_rows / shares / piece_rows, 1,
                                               gemm::pieces_per_thread(work, threads));
  }
  if (chain.links.size() > 1) {
    kernel.tunable |= bit(Parameter::kBand);
  } else if (suits_winograd(last.layer, node.target)) {
    kernel.tunable |= bit(Parameter::kWinograd);
  }
  kernel.name = chain_name<T>(chain.links);
  kernel.scratch_bytes = scratch.bytes();
  kernel.overwritable_inputs = overwritable_operands(last);
  kernel.run = [chain = std::move(chain)](const KernelCall& call) { chain.run(call); };
  return kernel;
}

}  // namespace

Kernel layer_chain(const KernelRequest& node) {
  if (const auto* chain = find_fused<LayerChain>(node.node())) {
#if KEEL_HAS_FLOAT16_KERNELS
    if (node.output().type == DType::kFloat16) return make_chain<Half>(node, chain->layers);
#endif
    return make_chain<float>(node, chain->layers);
  }
  const std::optional<Layer> layer = as_layer(node);
  return layer ? make_chain<float>(node, {*layer}) : Kernel{};
}

}  // namespace keel::core::f32
