#include "src/kernels/quantized/layers.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "src/kernels/quantized/depthwise.h"
#include "src/kernels/quantized/fused_nodes.h"
#include "src/kernels/quantized/gemm_layer.h"

namespace keel::core::quantized {
namespace {

// Enough rows to be worth a pass over the pointwise weights. Arm's microkernels also prepare an
// epilogue for each panel of each band, which pixels of few `channels` take more rows to repay.
int64_t band_pixels(const Target& target, int64_t channels) {
  constexpr int64_t kFewest = 96;
  return target.has(Feature::kNeon) ? std::max(kFewest, target.l1_bytes / 4 / channels) : kFewest;
}

const std::byte* addend_of(const KernelCall& call) {
  return call.input_count > QuantizedBlock::kAddend ? call.input(QuantizedBlock::kAddend) : nullptr;
}

Kernel gemm_kernel(GemmLayer layer, const ScratchLayout& scratch) {
  Kernel kernel{.name = layer.name(),
                .scratch_bytes = scratch.bytes(),
                .packed_inputs = layer.packed_inputs(),
                .tunable = layer.tunable()};
  kernel.run = [layer = std::move(layer)](const KernelCall& call) {
    layer.run(call, layer.prepare(call), addend_of(call));
  };
  return kernel;
}

// Runs both layers on a band of lines before the next, so that what passes between them stays in
// the cache of one core.
class Separable {
 public:
  Separable(Depthwise depthwise, GemmLayer pointwise, const KernelRequest& node,
            ScratchLayout& scratch)
      : depthwise_(std::move(depthwise)),
        pointwise_(std::move(pointwise)),
        width_(node.output().elements() / pointwise_.channels() / depthwise_.lines()) {
    const int64_t lines = depthwise_.lines();
    const auto threads = static_cast<int64_t>(node.threads.size());
    const int64_t pixels = band_pixels(node.target, depthwise_.line_bytes() / width_);
    bands_ = std::min(round_up(ceil_div(lines, ceil_div(pixels, width_)), threads), lines);
    between_ = scratch.add<uint8_t>(
        ceil_div(lines, bands_) * depthwise_.line_bytes() + kTailPadding, threads);
  }

  void operator()(const KernelCall& call) const {
    const int64_t lines = depthwise_.lines();
    const std::byte* addend = addend_of(call);
    const auto run_bands = [&](int64_t begin, int64_t end, size_t thread) {
      uint8_t* between = between_.in(call, thread);
      for (int64_t band = begin; band < end; ++band) {
        const int64_t first = lines * band / bands_;
        const int64_t last = lines * (band + 1) / bands_;
        const int64_t offset = first * width_ * pointwise_.channels();
        depthwise_.run_lines(call, thread, first, last, band > begin, between);
        pointwise_.run_rows(call, thread, between, (last - first) * width_, call.output() + offset,
                            addend != nullptr ? addend + offset : nullptr);
      }
    };
    const int64_t work = lines * depthwise_.line_work() + pointwise_.work();
    call.threads.parallel_for(bands_, work / bands_, run_bands);
  }

 private:
  Depthwise depthwise_;
  GemmLayer pointwise_;
  int64_t width_;
  int64_t bands_;
  ScratchArray<uint8_t> between_;
};

}  // namespace

Kernel gemm_layer(const KernelRequest& node) {
  if (!GemmLayer::takes(node)) return {};
  ScratchLayout scratch;
  return gemm_kernel(GemmLayer(node, scratch), scratch);
}

Kernel depthwise(const KernelRequest& node) {
  if (!Depthwise::takes(node)) return {};
  ScratchLayout scratch;
  const Depthwise layer(node, scratch);
  auto run = [layer](const KernelCall& call) {
    call.threads.parallel_for(
        layer.lines(), layer.line_work(), [&](int64_t begin, int64_t end, size_t thread) {
          layer.run_lines(call, thread, begin, end, false,
                          call.output<uint8_t>() + begin * layer.line_bytes());
        });
  };
  return {.run = std::move(run),
          .name = layer.name(),
          .scratch_bytes = scratch.bytes(),
          .packed_inputs = input_bit(1) | input_bit(2)};
}

Kernel block(const KernelRequest& node) {
  const auto* members = find_fused<QuantizedBlock>(node.node());
  if (members == nullptr) return {};
  ScratchLayout scratch;
  const Graph values = member_values(node, members->intermediates);
  KernelRequest main = node.for_member({values, members->layer});
  main.parameters = node.parameters;
  GemmLayer layer(main, scratch);
  if (const std::optional<Node>& sum = members->addition) {
    layer.add_to_result({values, *sum}, members->layer.outputs[0]);
  }
  if (!members->depthwise) return gemm_kernel(std::move(layer), scratch);
  const uint64_t packed_inputs = layer.packed_inputs() | input_bit(QuantizedBlock::kAddend + 1) |
                                 input_bit(QuantizedBlock::kAddend + 2);
  Separable both(Depthwise(node.for_member({values, *members->depthwise}), scratch),
                 std::move(layer), node, scratch);
  return {.run = std::move(both),
          .name = "int8_separable",
          .scratch_bytes = scratch.bytes(),
          .packed_inputs = packed_inputs};
}

Kernel siblings(const KernelRequest& node) {
  const auto* details = find_fused<SiblingLayers>(node.node());
  if (details == nullptr) return {};
  const Graph values = member_values(node);
  ScratchLayout scratch;
  std::vector<GemmLayer> layers;
  layers.reserve(details->members.size());
  Kernel kernel;
  for (const Node& member : details->members) {
    const size_t skipped = 2 * layers.size();
    layers.emplace_back(node.for_member({values, member}), scratch,
                        layers.empty() ? nullptr : layers.data());
    kernel.packed_inputs |= layers.back().packed_inputs() << skipped;
  }
  kernel.name = layers[0].name();
  kernel.scratch_bytes = scratch.bytes();
  kernel.run = [layers = std::move(layers)](const KernelCall& call) {
    const gemm::Lhs images = layers[0].prepare(call);
    for (size_t i = 0; i < layers.size(); ++i) {
      const std::array<void*, 3> operands = {call.operands[0], call.operands[1 + 2 * i],
                                             call.output(i)};
      layers[i].run({operands.data(), 2, call.scratch, call.threads, call.interrupt}, images,
                    nullptr);
    }
  };
  return kernel;
}

}  // namespace keel::core::quantized
