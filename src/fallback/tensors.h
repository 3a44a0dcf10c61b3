#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "keel/keel.h"

namespace keel::core {

// Copies of the inputs or the outputs of one run.
class Tensors {
 public:
  Tensors() = default;
  // Throws for a tensor whose size does not fit its type and shape.
  explicit Tensors(std::span<const keel_tensor> tensors);
  Tensors(Tensors&&) = default;
  Tensors& operator=(Tensors&&) = default;

  std::span<const keel_tensor> views() const { return views_; }
  // Of the copies and their bookkeeping.
  size_t bytes() const { return bytes_; }

 private:
  void* hold(const void* data, size_t bytes);

  std::vector<keel_tensor> views_;
  std::vector<std::vector<std::byte>> blocks_;
  size_t bytes_ = sizeof(Tensors);
};

bool have_same_layout(const keel_tensor& a, const keel_tensor& b);

// The same for an accelerator's outputs, whose faults are a Rejection.
Tensors copy_outputs(std::span<const keel_tensor> outputs);

}  // namespace keel::core
