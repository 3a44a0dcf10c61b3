#include "subgraph_builder/graph/value.h"

#include <cstring>
#include <utility>

namespace keel::core {

Value Value::like(Shape other_shape) const {
  return {.type = type, .shape = std::move(other_shape), .quantization = quantization};
}

void Value::set_constant(const Digest& identity, Weights contents) {
  data = contents.data();
  constant = std::make_shared<const Constant>(Constant{identity, std::move(contents)});
}

Value small_constant(DType type, Shape shape, const void* contents) {
  Value value{.type = type, .shape = std::move(shape)};
  Buffer copy(value.bytes());
  if (copy.size() != 0) std::memcpy(copy.data(), contents, copy.size());
  const Digest identity = digest_of("content").with_bytes(copy.data(), copy.size());
  value.set_constant(identity, Weights::adopt(std::move(copy)));
  return value;
}

bool same_encoding(const Value& a, const Value& b) {
  if (a.type != b.type) return false;
  if (a.quantization == b.quantization) return true;
  return a.is_quantized() && b.is_quantized() && *a.quantization == *b.quantization;
}

Digest fingerprint(const Value& value) {
  Digest digest = (value.is_constant() ? value.constant->identity : Digest{})
                      .with(value.type, std::span<const int64_t>(value.shape));
  if (const Quantization* q = value.quantization.get()) {
    digest = digest.with(q->kind, q->axis, q->block_size, q->scales.digest(), q->zero_points);
    if (q->grid) {
      digest = digest.with(std::span<const int64_t>(q->grid->block_shape), q->grid->zero_points);
    }
  }
  return digest;
}

void append(std::string& text, const Value& value) {
  append(text, value.type);
  append(text, value.shape);
}

}  // namespace keel::core
