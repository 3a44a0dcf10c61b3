#include "src/compat/delegate/kernel.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "keel/contents.h"

namespace keel::delegate {
namespace {

using tflite::shape_of;
using tflite::values_of;

// Copying a smaller output costs too little to matter.
constexpr size_t kLeastBytesInPlace = size_t{256} << 10;

void resize(TfLiteContext& context, TfLiteTensor& tensor, std::span<const int64_t> shape) {
  if (context.ResizeTensor(&context, &tensor, tflite::make_dims(shape).release()) != kTfLiteOk) {
    throw std::runtime_error("the interpreter cannot resize an output");
  }
}

// The host sizes no memory for strings, and may have an allocator of its own. So the tensor passes
// for bytes while it is given room.
void make_room_for_strings(TfLiteContext& context, TfLiteTensor& tensor, size_t bytes) {
  const std::unique_ptr<TfLiteTensor, void (*)(TfLiteTensor*)> restore(
      &tensor, [](TfLiteTensor* disguised) { disguised->type = kTfLiteString; });
  tensor.type = kTfLiteUInt8;
  const auto size = static_cast<int64_t>(bytes);
  resize(context, tensor, {&size, 1});
}

void write_output(TfLiteContext& context, TfLiteTensor& tensor, const keel_tensor& result) {
  const size_t bytes = tflite::stored_bytes(result);
  if (tensor.allocation_type == kTfLiteDynamic) {
    const bool has_room = tensor.data.data != nullptr && tensor.bytes == bytes;
    if (!has_room && result.type == KEEL_STRING) make_room_for_strings(context, tensor, bytes);
    if (!has_room || !std::ranges::equal(values_of(tensor.dims), shape_of(result))) {
      resize(context, tensor, shape_of(result));
    }
  }
  if (tensor.bytes != bytes || (tensor.data.data == nullptr && bytes != 0)) {
    throw std::runtime_error("an output does not fit the memory that it was given");
  }
  if (tensor.data.data != result.data) tflite::store(result, tensor.data.data);
}

}  // namespace

Kernel::Kernel(std::shared_ptr<Session> session, size_t part)
    : session_(std::move(session)), part_(part), runner_(session_->runner(part)) {
  const Division& division = session_->division();
  const Part& own = division.parts()[part];
  subgraph_ = division.is_sliced() ? static_cast<int32_t>(part) : own.slice.subgraph;
  variables_ = own.variables;
  for (size_t i = 0; i < runner_.input_count(); ++i) {
    inputs_.push_back({runner_.input_info(i).id.index});
    std::erase(variables_, inputs_.back().tensor);
  }
  bindings_.reserve(inputs_.size());
  // A subgraph may also list an input or a constant, or one tensor twice.
  std::set<int> wanted(own.slice.outputs.begin(), own.slice.outputs.end());
  for (size_t i = 0; i < runner_.output_count(); ++i) {
    const int tensor = runner_.output_info(i).id.index;
    if (wanted.erase(tensor) != 0) outputs_.push_back({tensor, i, {}});
  }
}

void Kernel::prepare(TfLiteContext& context) {
  take_back_memory(context);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const std::span<const int> dims = values_of(context.tensors[inputs_[i].tensor].dims);
    runner_.resize_input(i, std::vector<int64_t>(dims.begin(), dims.end()));
    inputs_[i].bound = nullptr;
  }
  for (const int index : variables_) {
    // Only the shape counts, and the host has given it no memory yet.
    TfLiteTensor variable = context.tensors[index];
    std::vector<std::byte> zeros(variable.bytes);
    variable.data.data = zeros.data();
    const keel_tensor value = reader_.read(variable);
    check(keel_runner_set_variable(runner_.get(), {subgraph_, index}, &value));
  }
  const bool has_fixed_shapes =
      runner_.plan().info().is_complete && !session_->division().has_resources();
  for (const Output& output : outputs_) {
    const keel_tensor result = runner_.output(output.port).get();
    TfLiteTensor& tensor = context.tensors[output.tensor];
    tensor.type = tflite::to_tflite_type(result.type);  // Some files declare a wrong one.
    if (!has_fixed_shapes && tensor.allocation_type == kTfLiteArenaRw) {
      tensor.allocation_type = kTfLiteDynamic;
      tensor.data.data = nullptr;
    }
    resize(context, tensor, shape_of(result));
  }
  // The host's control flow moves the memory of the subgraphs that it calls.
  if (session_->division().is_sliced()) return;
  // This comes last, since a binding makes the runner forget the shapes of its outputs.
  for (Output& output : outputs_) {
    TfLiteTensor& tensor = context.tensors[output.tensor];
    if (tensor.allocation_type == kTfLiteArenaRw && tensor.bytes >= kLeastBytesInPlace) {
      lend_memory(output, tensor);
    }
  }
}

// Keel writes in place only to a padded buffer, and the host's arena has no gaps.
void Kernel::lend_memory(Output& output, TfLiteTensor& tensor) {
  std::vector<AlignedBlock> memory((tensor.bytes + KEEL_BUFFER_PADDING) / sizeof(AlignedBlock) + 1);
  const keel_binding binding{true, output.port, memory.data(), std::span(memory).size_bytes()};
  runner_.bind({&binding, 1});
  output.memory = std::move(memory);
  tensor.allocation_type = kTfLiteCustom;
  tensor.data.data = binding.data;
}

void Kernel::take_back_memory(TfLiteContext& context) {
  for (Output& output : outputs_) {
    if (output.memory.empty()) continue;
    TfLiteTensor& tensor = context.tensors[output.tensor];
    if (tensor.data.data == output.memory.data()) {  // Or else the program has given it its own.
      tensor.allocation_type = kTfLiteArenaRw;
      tensor.data.data = nullptr;
    }
    const keel_binding none{true, output.port, nullptr, 0};
    runner_.bind({&none, 1});
    output.memory = std::vector<AlignedBlock>();
  }
}

void Kernel::invoke(TfLiteContext& context) {
  feed_inputs(context);
  for (const int index : variables_) {
    const keel_tensor value = reader_.read(context.tensors[index]);
    check(keel_runner_set_variable(runner_.get(), {subgraph_, index}, &value));
  }
  session_->run(part_);
  for (const Output& output : outputs_) {
    write_output(context, context.tensors[output.tensor], runner_.output(output.port).get());
  }
  for (const int index : variables_) {
    keel_tensor value;
    check(keel_runner_variable(runner_.get(), {subgraph_, index}, &value));
    write_output(context, context.tensors[index], value);
  }
}

// The host may move a tensor between any two runs.
void Kernel::feed_inputs(const TfLiteContext& context) {
  bindings_.clear();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TfLiteTensor& tensor = context.tensors[inputs_[i].tensor];
    const TensorView given(reader_.read(tensor));
    const TensorView held = runner_.input(i);
    const bool is_as_planned =
        given.type() == held.type() && std::ranges::equal(given.shape(), held.shape());
    if (!is_as_planned || given.type() == KEEL_STRING || tensor.bytes == 0) {
      runner_.set_input(i, given);
      inputs_[i].bound = nullptr;
    } else if (inputs_[i].bound != tensor.data.data) {
      bindings_.push_back({false, i, tensor.data.data, readable_bytes(context, tensor)});
    }
  }
  if (bindings_.empty()) return;
  runner_.bind(bindings_);
  for (const keel_binding& binding : bindings_) inputs_[binding.index].bound = binding.data;
}

// The host promises no padding, without which Keel copies an input. But where another of
// this node's tensors follows in the arena, that one serves.
size_t Kernel::readable_bytes(const TfLiteContext& context, const TfLiteTensor& tensor) const {
  if (tensor.allocation_type != kTfLiteArenaRw) return tensor.bytes;
  const auto end = reinterpret_cast<uintptr_t>(tensor.data.data) + tensor.bytes;
  const auto covers_padding = [&](const auto& port) {
    const TfLiteTensor& other = context.tensors[port.tensor];
    const auto begin = reinterpret_cast<uintptr_t>(other.data.data);
    return other.allocation_type == kTfLiteArenaRw && begin >= end &&
           begin < end + KEEL_BUFFER_PADDING && begin + other.bytes >= end + KEEL_BUFFER_PADDING;
  };
  const bool is_padded =
      std::ranges::any_of(inputs_, covers_padding) || std::ranges::any_of(outputs_, covers_padding);
  return tensor.bytes + (is_padded ? KEEL_BUFFER_PADDING : 0);
}

std::string Kernel::describe_numbering() const {
  const std::string numbering = session_->division().describe_numbering(part_);
  return numbering.empty() ? "" : " [that " + numbering + "]";
}

}  // namespace keel::delegate
