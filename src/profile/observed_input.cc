#include "src/profile/observed_input.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "subgraph_builder/graph/dtype.h"

namespace keel::core {
namespace {

// A float input counts only if it is a mask, of ones and zeros.
bool may_be_padded(const keel_tensor& tensor) {
  constexpr size_t kMostBytes = size_t{1} << 20;
  if (tensor.data == nullptr || tensor.rank != 2 || tensor.bytes == 0 || tensor.bytes > kMostBytes)
    return false;
  if (tensor.type != KEEL_FLOAT32)
    return tensor.type == KEEL_INT32 || tensor.type == KEEL_INT64 || tensor.type == KEEL_BOOL;
  const std::span values(static_cast<const float*>(tensor.data), tensor.bytes / sizeof(float));
  return std::ranges::all_of(values, [](float value) { return value == 0 || value == 1; });
}

// An input that is all zeros, as segment ids often are, says nothing about the length.
double padding_share(const keel_tensor& tensor) {
  const std::span bytes(static_cast<const uint8_t*>(tensor.data), tensor.bytes);
  const auto length = static_cast<size_t>(tensor.shape[1]);
  const size_t element_bytes = bytes.size() / tensor.shape[0] / length;
  size_t used = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] != 0) used = std::max(used, i / element_bytes % length + 1);
  }
  return used == 0 ? 0 : static_cast<double>(length - used) / length;
}

}  // namespace

ObservedInput observe_input(const keel_tensor_info& info, const keel_tensor& tensor) {
  const bool may_vary =
      info.shape_signature != nullptr && info.rank > 0 && info.shape_signature[info.rank - 1] < 0;
  return {.id = info.id,
          .name = info.name,
          .tensor = describe_type_and_shape(tensor),
          .length = tensor.rank > 0 ? tensor.shape[tensor.rank - 1] : 0,
          .is_length_fixed = !may_vary,
          .padding_share = may_be_padded(tensor) ? padding_share(tensor) : 0};
}

std::string describe_type_and_shape(const keel_tensor& tensor) {
  std::string text = concat(type_name(static_cast<DType>(tensor.type)), "[");
  for (size_t i = 0; i < tensor.rank; ++i) text += concat(i == 0 ? "" : ",", tensor.shape[i]);
  return text + "]";
}

}  // namespace keel::core
