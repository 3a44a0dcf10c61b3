#include "src/runtime/control/executor.h"

namespace keel::core {
namespace {

Digest digest_settings(const Optimizations& optimizations) {
  std::vector<uint8_t> switches;
  for (const char* name : optimization_names()) switches.push_back(optimizations.enabled(name));
  return digest_of(optimizations.kernels(), optimizations.precision(), switches);
}

}  // namespace

Executor::Executor(const Resources& resources, std::span<const keel_id> extra_outputs)
    : resources_(resources), settings_digest_(digest_settings(resources.optimizations)) {
  for (const keel_id id : extra_outputs) {
    extra_outputs_.emplace_back(
        resources.model.program().subgraphs[id.subgraph].graph.values[id.index]);
  }
}

Frame& Executor::frame(int32_t subgraph, const SourceGraph* instead) {
  std::unique_ptr<Frame>& frame = frames_[subgraph];
  if (frame == nullptr) {
    frame = std::make_unique<Frame>(
        *this, instead != nullptr ? *instead : resources_.model.program().subgraphs[subgraph]);
  }
  return *frame;
}

void Executor::call(Frame& callee, const DynamicStep& caller) {
  constexpr uint64_t kOddMultiplier = 0x9E37'79B9'7F4A'7C15;
  const uint64_t outer = call_path_;
  call_path_ = (outer + reinterpret_cast<uintptr_t>(&caller)) * kOddMultiplier;
  callee.run();
  call_path_ = outer;
}

void Executor::begin() {
  ++runs_;
  call_path_ = 0;
  has_shapes_from_data_ = false;
}

void Executor::drop_results() {
  texts_.clear();
  for (Slot& extra : extra_outputs_) extra.clear(extra.value().shape);
}

keel_string Executor::keep_text(std::string_view text) {
  const std::string& kept = texts_.emplace_front(text);
  return {kept.data(), kept.size()};
}

void Executor::add_memory_usage(keel_memory_usage& usage) const {
  for (const Slot& extra : extra_outputs_) usage.tensor_bytes += extra.owned_bytes();
  for (const auto& [subgraph, frame] : frames_) {
    if (frame != nullptr) frame->add_memory_usage(usage);
  }
}

}  // namespace keel::core
