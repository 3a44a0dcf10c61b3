#include "src/tools/session/bound_caches.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

namespace keel::tools {
namespace {

constexpr size_t kCacheLineBytes = 64;

bool are_alike(const keel_tensor_info& a, const keel_tensor_info& b) {
  return std::string_view(a.name) == b.name && a.type == b.type &&
         std::ranges::equal(std::span(a.shape, a.rank), std::span(b.shape, b.rank));
}

// For each input that is a cache, its output.
std::vector<std::optional<size_t>> find_caches(const Session& session) {
  const Runner& runner = session.runner();
  std::map<int32_t, size_t> outputs;  // By tensor.
  for (size_t i = 0; i < runner.output_count(); ++i)
    outputs.emplace(runner.output_info(i).id.index, i);
  std::map<int32_t, std::vector<int32_t>> readers;  // Of the inputs' tensors.
  for (size_t i = 0; i < runner.input_count(); ++i) readers[runner.input_info(i).id.index] = {};
  const int32_t subgraph = selected_subgraph(session.model(), session.options());
  const auto operators = static_cast<int32_t>(session.model().subgraph(subgraph).operator_count);
  for (int32_t index = 0; index < operators; ++index) {
    const keel_operator_info op = session.model().op({subgraph, index});
    for (const int32_t tensor : std::span(op.inputs, op.input_count)) {
      if (const auto found = readers.find(tensor); found != readers.end())
        found->second.push_back(index);
    }
  }
  std::vector<std::optional<size_t>> caches(runner.input_count());
  for (size_t i = 0; i < caches.size(); ++i) {
    const keel_tensor_info input = runner.input_info(i);
    if (readers[input.id.index].size() != 1 || input.type == KEEL_STRING) continue;
    const keel_operator_info op = session.model().op({subgraph, readers[input.id.index][0]});
    const std::string_view type = op.type;
    const bool updates_slice =
        type.ends_with("DYNAMIC_UPDATE_SLICE") && !op.is_custom && op.inputs[0] == input.id.index;
    for (const int32_t tensor : std::span(op.outputs, op.output_count)) {
      const auto output = outputs.find(tensor);
      if (output == outputs.end()) continue;
      if (updates_slice ||
          (type == "STABLEHLO_COMPOSITE" && are_alike(input, runner.output_info(output->second)))) {
        caches[i] = output->second;
        outputs.erase(output);
        break;
      }
    }
  }
  return caches;
}

}  // namespace

BoundCaches::BoundCaches(Session& session, std::vector<Array> inputs) {
  const std::vector<std::optional<size_t>> caches = find_caches(session);
  for (size_t i = 0; i < inputs.size(); ++i) {
    // Each is freed before the next is copied, which keeps the peak of memory low.
    const Array input = std::move(inputs[i]);
    const std::span<const std::byte> bytes = input.view().bytes();
    if (!caches[i] || bytes.empty()) {
      session.runner().set_input(i, input.view());
      continue;
    }
    session.runner().resize_input(i, input.shape());
    const size_t capacity = bytes.size() + KEEL_BUFFER_PADDING;
    size_t room = capacity + kCacheLineBytes;
    void* buffer = memory_.emplace_back(room).data();
    std::align(kCacheLineBytes, capacity, buffer, room);
    std::ranges::copy(bytes, static_cast<std::byte*>(buffer));
    bindings_.push_back({false, i, buffer, capacity});
    bindings_.push_back({true, *caches[i], buffer, capacity});
  }
}

void BoundCaches::bind(Runner& runner) const {
  if (!bindings_.empty()) runner.bind(bindings_);
}

}  // namespace keel::tools
