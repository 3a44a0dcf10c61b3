#include "tests/programs/exercise.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace keel::test {

void give_up(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::_Exit(EXIT_FAILURE);
}

Tensors Tensors::inputs_of(const Runner& runner, int64_t size) {
  Tensors inputs;
  for (size_t index = 0; index < runner.input_count(); ++index) {
    const keel_tensor_info info = runner.input_info(index);
    Item& item = inputs.items_.emplace_back(Item{info.type, {info.shape, info.shape + info.rank}});
    size_t count = 1;
    for (size_t axis = 0; axis < info.rank; ++axis) {
      if (info.shape_signature != nullptr && info.shape_signature[axis] < 0)
        item.shape[axis] = size;
      count *= item.shape[axis];
    }
    item.bytes.resize(count * keel_type_bits(info.type) / 8);
    // Integers that are not quantized stay zero, which is a valid index.
    for (size_t i = 0; i < count; ++i) {
      const float value = static_cast<float>(i * 37 % 101) / 50 - 1;
      if (info.type == KEEL_FLOAT32) {
        std::memcpy(&item.bytes[i * sizeof(value)], &value, sizeof(value));
      } else if (info.scale_count != 0) {
        item.bytes[i] = static_cast<std::byte>(i * 37);
      }
    }
  }
  return inputs;
}

void Tensors::feed(Runner& runner) const {
  for (size_t i = 0; i < items_.size(); ++i) runner.set_input(i, items_[i].view());
}

std::vector<keel_tensor> Tensors::views() const {
  std::vector<keel_tensor> all;
  for (const Item& item : items_) all.push_back(item.view().get());
  return all;
}

bool Tensors::Item::equals(const TensorView& other) const {
  return type == other.type() && std::ranges::equal(shape, other.shape()) &&
         bytes.size() == other.bytes().size() &&
         (bytes.empty() || std::memcmp(bytes.data(), other.bytes().data(), bytes.size()) == 0);
}

void Tensors::add(const TensorView& tensor) {
  items_.push_back({tensor.type(),
                    {tensor.shape().begin(), tensor.shape().end()},
                    {tensor.bytes().begin(), tensor.bytes().end()}});
}

Sample::Sample(const Model& model, const RunnerOptions& options, int64_t size) {
  Runner runner(model, options);
  inputs = Tensors::inputs_of(runner, size);
  inputs.feed(runner);
  runner.run();
  outputs = Tensors::outputs_of(runner);
}

bool Sample::is_answered_by(Runner& runner, const RunOptions& options) const {
  runner.reset();
  inputs.feed(runner);
  runner.run(options);
  return outputs.are_outputs_of(runner);
}

keel_accelerator rote_accelerator(const std::vector<keel_tensor>& answers) {
  return {.compile = [](void*) { return KEEL_OK; },
          .run =
              [](void* user_data, const keel_tensor*, size_t, keel_tensor* outputs, size_t) {
                std::ranges::copy(*static_cast<std::vector<keel_tensor>*>(user_data), outputs);
                return KEEL_OK;
              },
          .user_data = const_cast<std::vector<keel_tensor>*>(&answers)};
}

}  // namespace keel::test
