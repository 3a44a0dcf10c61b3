#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <vector>

#include "base/digest.h"
#include "subgraph_builder/graph/dtype.h"

namespace keel::core {

// The scales of a tensor: an immutable list that is cheap to copy, and reads as floats. Block
// scales can be a ninth of a model, so they may stay where and as the file has them. What plans ask
// about all of them is found once, when the list is made.
class Scales {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = float;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = float;

    Iterator() = default;
    Iterator(const Scales* scales, size_t index) : scales_(scales), index_(index) {}

    float operator*() const { return (*scales_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    Iterator operator++(int) { return {scales_, index_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const Scales* scales_ = nullptr;
    size_t index_ = 0;
  };

  Scales() = default;
  Scales(std::initializer_list<float> scales);
  explicit Scales(std::vector<float> scales);
  // Refers to aligned float32, float16 or bfloat16. `owner` is null where the model owns them.
  Scales(DType type, std::span<const std::byte> stored, std::shared_ptr<const void> owner);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  float operator[](size_t index) const {
    return type_ == DType::kFloat32 ? reinterpret_cast<const float*>(stored_.data())[index]
                                    : widen(index);
  }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size_}; }

  DType type() const { return type_; }
  std::span<const std::byte> stored() const { return stored_; }

  // None of these reads the scales.
  const Digest& digest() const { return digest_; }  // Of their type and bytes.
  bool are_finite() const { return are_finite_; }
  bool has_negative() const { return has_negative_; }
  bool fit_float16() const { return fit_float16_; }

  bool operator==(const Scales& other) const;

 private:
  explicit Scales(const std::shared_ptr<const std::vector<float>>& owned);

  float widen(size_t index) const;

  std::span<const std::byte> stored_;
  std::shared_ptr<const void> owner_;
  size_t size_ = 0;
  Digest digest_;
  DType type_ = DType::kFloat32;
  bool are_finite_ = true;
  bool has_negative_ = false;
  bool fit_float16_ = true;
};

}  // namespace keel::core
