#include "src/generate/signature_step.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/arithmetic.h"
#include "src/generate/cache_layout.h"

namespace keel::core {
namespace {

// What the models are exported to expect. They are finite, so a row without keys gives no NaN, and
// leave room for a model to add a mask of its own.
constexpr float kHiddenFloat32 = -0.7F * std::numeric_limits<float>::max();
constexpr uint16_t kHiddenFloat16 = 0xF998;  // -45,824

template <typename T>
std::span<T> as(std::span<std::byte> bytes) {
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
}

template <typename IndexAt>
void fill_indices(DType type, std::span<std::byte> bytes, IndexAt index_at) {
  const auto fill = [&]<typename T>(std::span<T> indices) {
    for (size_t i = 0; i < indices.size(); ++i) indices[i] = static_cast<T>(index_at(i));
  };
  type == DType::kInt32 ? fill(as<int32_t>(bytes)) : fill(as<int64_t>(bytes));
}

// Each token sees the positions up to its own. The rows of padding see the first, because a row
// with no key averages the whole cache.
void fill_mask(DType type, std::span<std::byte> bytes, size_t length, size_t start, size_t count) {
  const auto fill = [&]<typename T>(T visible, T hidden) {
    const std::span<T> mask = as<T>(bytes);
    const size_t capacity = mask.size() / length;
    for (size_t i = 0; i < length; ++i) {
      const std::span<T> row = mask.subspan(i * capacity, capacity);
      const size_t seen = i < count ? start + i + 1 : 1;
      std::ranges::fill(row.first(seen), visible);
      std::ranges::fill(row.subspan(seen), hidden);
    }
  };
  switch (type) {
    case DType::kBool: return fill(uint8_t{1}, uint8_t{0});
    case DType::kFloat16: return fill(uint16_t{0}, kHiddenFloat16);
    default: return fill(0.0F, kHiddenFloat32);
  }
}

void fill_embeddings(Embedder& embedder, std::span<const int32_t> tokens, const Value& input,
                     std::span<std::byte> bytes, size_t length) {
  const size_t row_bytes = bytes.size() / length;
  for (size_t i = 0; i < tokens.size(); ++i) {
    embedder.embed(tokens[i], input, bytes.subspan(i * row_bytes, row_bytes));
  }
  std::ranges::fill(bytes.subspan(tokens.size() * row_bytes), std::byte{0});
}

keel_runner_options with_signature(keel_runner_options options, const char* key) {
  options.signature = key;
  return options;
}

Runner::Shared with_graph(Runner::Shared shared, const SourceGraph* graph) {
  shared.graph = graph;
  return shared;
}

}  // namespace

SignatureStep::SignatureStep(const std::shared_ptr<const Model>& model,
                             const Runner::Shared& shared, const keel_runner_options& options,
                             const LanguageInterface& language, const StepInterface& interface)
    : interface_(interface),
      graph_(graph_for_layout(*model, language, interface)),
      runner_(model, with_graph(shared, graph_.get()), with_signature(options, interface.key)) {
  const auto tokens = static_cast<int64_t>(length());
  size_t input_bytes = 0;
  for (const StepInterface::Input& input : interface.inputs) {
    if (input.role != InputRole::kState) input_bytes += input.declared->bytes();
    require_within(options.memory_limit, input_bytes, "inputs");
    ports_.push_back(runner_.ports().find(Ports::Side::kInput, input.name));
    const keel_id found = runner_.ports().info(Ports::Side::kInput, ports_.back()).id;
    require(static_cast<ValueId>(found.index) == input.id, "the name ", Quoted{input.name},
            " stands for two inputs of ", Quoted{interface.key});
    masks_.push_back(input.role == InputRole::kMask
                         ? SparsePages(input.declared->bytes() + kTailPadding, "a mask")
                         : SparsePages());
    if (input.role != InputRole::kState && input.role != InputRole::kRange)
      token_inputs_.push_back({input.id, {input.declared->elements() / tokens, tokens}});
  }
}

// Counts are rounded up to a multiple of 8, or of a quarter of their power of two, so few are
// planned.
size_t SignatureStep::limit_tokens(size_t token_count) {
  const size_t count = round_up(token_count, std::max<size_t>(std::bit_floor(token_count) / 4, 8));
  const bool is_limited = count < length() && runner_.can_limit_tokens() &&
                          runner_.optimizations().enabled("partial-prefill");
  runner_.limit_tokens(token_inputs_, is_limited ? static_cast<int64_t>(count) : 0);
  return is_limited ? count : length();
}

void SignatureStep::prepare(const KvCache& cache, size_t token_count) {
  const size_t count = limit_tokens(token_count);
  if (std::ranges::count(planned_counts_, count) != 0) return;
  planned_counts_.empty() ? bind(cache) : runner_.prepare();
  planned_counts_.push_back(count);
}

void SignatureStep::bind(const KvCache& cache) {
  std::vector<keel_binding> bindings;
  for (size_t i = 0; i < ports_.size(); ++i) {
    const StepInterface::Input& input = interface_.inputs[i];
    if (input.role != InputRole::kState && input.role != InputRole::kMask) continue;
    const std::span<std::byte> buffer =
        input.role == InputRole::kMask ? masks_[i].bytes() : cache.buffer(input.state);
    bindings.push_back({false, ports_[i], buffer.data(), buffer.size()});
    if (!input.is_updated) continue;
    const size_t output = runner_.ports().find(Ports::Side::kOutput, input.name);
    bindings.push_back({true, output, buffer.data(), buffer.size()});
  }
  runner_.bind(bindings);
}

void SignatureStep::run(std::span<const int32_t> tokens, size_t start, Embedders& embedders,
                        const keel_run_options& options) {
  const size_t rows = limit_tokens(tokens.size());
  const size_t end = start + tokens.size();
  for (size_t i = 0; i < ports_.size(); ++i) {
    const InputRole role = interface_.inputs[i].role;
    if (role == InputRole::kState) continue;
    const Value& input = *interface_.inputs[i].declared;
    const std::span<std::byte> bytes =
        role == InputRole::kMask ? masks_[i].bytes().first(input.bytes() / length() * rows)
                                 : runner_.input_buffer(ports_[i]);
    switch (role) {
      case InputRole::kTokens:
        fill_indices(input.type, bytes,
                     [&](size_t k) { return k < tokens.size() ? tokens[k] : 0; });
        break;
      case InputRole::kPositions:
        fill_indices(input.type, bytes, [&](size_t k) { return start + k; });
        break;
      case InputRole::kRange:  // The start, the end of the update, and the end of the keys.
        fill_indices(input.type, bytes, [&](size_t k) { return k == 0 ? start : k < 3 ? end : 0; });
        break;
      case InputRole::kMask: fill_mask(input.type, bytes, rows, start, tokens.size()); break;
      default: {
        auto& embedder = role == InputRole::kEmbeddings ? embedders.tokens : embedders.layers;
        fill_embeddings(embedder.value(), tokens, input, bytes, length());
      }
    }
  }
  runner_.run(options);
}

}  // namespace keel::core
