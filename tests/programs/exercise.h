// What the stress programs do to a model, and how they tell a right answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "keel/fallback.hpp"
#include "keel/keel.hpp"

namespace keel::test {

// Prints the message, and ends the process with a failure.
[[noreturn]] void give_up(const std::string& message);

// Copies of tensors.
class Tensors {
 public:
  // Fixed numbers for each input, with `size` in place of each size that the model leaves open.
  static Tensors inputs_of(const Runner& runner, int64_t size);

  template <typename RunnerOrGuard>
  static Tensors outputs_of(const RunnerOrGuard& source) {
    Tensors outputs;
    for (size_t i = 0; i < source.output_count(); ++i) outputs.add(source.output(i));
    return outputs;
  }

  // Bit for bit. It allocates nothing.
  template <typename RunnerOrGuard>
  bool are_outputs_of(const RunnerOrGuard& source) const {
    for (size_t i = 0; i < items_.size(); ++i) {
      if (!items_[i].equals(source.output(i))) return false;
    }
    return source.output_count() == items_.size();
  }

  void feed(Runner& runner) const;
  std::vector<keel_tensor> views() const;

 private:
  struct Item {
    keel_type type;
    std::vector<int64_t> shape;
    std::vector<std::byte> bytes;

    TensorView view() const { return {type, shape, bytes}; }
    bool equals(const TensorView& other) const;
  };

  void add(const TensorView& tensor);

  std::vector<Item> items_;
};

// Inputs, and what a runner in its first state makes of them.
struct Sample {
  Sample(const Model& model, const RunnerOptions& options, int64_t size);

  // Whether the runner, once it is reset, answers rightly.
  bool is_answered_by(Runner& runner, const RunOptions& options = {}) const;

  Tensors inputs;
  Tensors outputs;
};

// It gives `answers` to every request, and so is faster than any CPU. They must outlive it.
keel_accelerator rote_accelerator(const std::vector<keel_tensor>& answers);

}  // namespace keel::test
