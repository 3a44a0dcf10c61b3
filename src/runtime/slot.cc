#include "src/runtime/slot.h"

#include <algorithm>
#include <cstring>

namespace keel::core {

Slot::Slot(const Value& declared) : value_(declared.like(declared.shape)) {
  value_.source = declared.source;
}

std::byte* Slot::allocate(const Shape& shape) {
  const size_t bytes = byte_size(value_.type, shape);
  std::byte* memory = preferred_.data();
  if (bytes + kTailPadding > preferred_.size()) {
    if (owned_.data() == nullptr || bytes > owned_.size()) owned_ = Buffer(bytes);
    memory = owned_.data();
  }
  value_.shape = shape;
  value_.data = memory;
  value_.constant = nullptr;
  return memory;
}

void Slot::copy_from(const Value& other) {
  const size_t bytes = other.bytes();
  const std::byte* from = other.data;
  std::byte* to = allocate(other.shape);
  if (bytes != 0) std::memmove(to, from, bytes);
  if (value_.type == DType::kString) own_text();
}

void Slot::own_text() {
  const std::span strings(const_cast<keel_string*>(value_.as<keel_string>()),
                          static_cast<size_t>(value_.elements()));
  size_t total = 0;
  for (const keel_string& string : strings) total += string.size;
  std::vector<char> text(total);
  char* next = text.data();
  for (keel_string& string : strings) {
    std::copy_n(string.data, string.size, next);
    string.data = next;
    next += string.size;
  }
  text_ = std::move(text);
}

void Slot::refer_to(const Value& other, bool keep_constant) {
  value_.shape = other.shape;
  value_.data = other.data;
  if (!keep_constant) {
    value_.constant = nullptr;
  } else if (value_.constant != other.constant) {
    value_.constant = other.constant;
  }
}

void Slot::clear(const Shape& shape) {
  value_.shape = shape;
  value_.data = nullptr;
  value_.constant = nullptr;
}

}  // namespace keel::core
