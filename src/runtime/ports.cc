#include "src/runtime/ports.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

namespace keel::core {
namespace {

const char* noun(Ports::Side side) { return side == Ports::Side::kInput ? "input" : "output"; }

Ports::Side side_of(const keel_binding& binding) {
  return binding.is_output ? Ports::Side::kOutput : Ports::Side::kInput;
}

std::span<std::byte> buffer_of(const keel_binding& binding) {
  if (binding.data == nullptr) return {};
  return {static_cast<std::byte*>(binding.data), binding.capacity};
}

Value as_value(const keel_tensor& tensor, DType type) {
  return {.type = type,
          .shape = Shape(tensor.shape, tensor.shape + tensor.rank),
          .data = static_cast<const std::byte*>(tensor.data)};
}

void validate_input_shape(DType type, const Shape& shape, const std::string& name) {
  try {
    validate_shape(type, shape);
  } catch (const Error& error) {
    fail(KEEL_INVALID_ARGUMENT, name, ": ", error.what());
  }
}

}  // namespace

keel_tensor as_tensor(const Value& value) {
  return {static_cast<keel_type>(value.type), value.rank(), value.shape.data(), value.data,
          value.bytes()};
}

Value checked_value(const keel_tensor& tensor, const Value& target,
                    FunctionRef<std::string()> name) {
  require_argument(tensor.rank == 0 || tensor.shape != nullptr, "the shape is null");
  Value given = as_value(tensor, target.type);
  if (static_cast<int>(tensor.type) != static_cast<int>(given.type)) {
    const char* other = keel_type_name(tensor.type);
    fail(KEEL_INVALID_ARGUMENT, name(), " must be ", given.type, ", not ",
         other != nullptr ? other : "an unknown type");
  }
  if (given.shape != target.shape) validate_input_shape(given.type, given.shape, name());
  if (tensor.bytes != given.bytes() || (tensor.data == nullptr && tensor.bytes != 0)) {
    fail(KEEL_INVALID_ARGUMENT, name(), ": ", given, " takes ", given.bytes(), " bytes, not ",
         tensor.data == nullptr ? 0 : tensor.bytes);
  }
  return given;
}

Ports::Ports(Executor& executor, int32_t subgraph, const Signature* signature,
             std::span<const keel_id> extra_outputs)
    : model_(executor.resources().model),
      frame_(executor.frame(subgraph)),
      may_share_buffers_(executor.resources().optimizations.enabled("in-place")) {
  const ModelDescription& description = model_.description();
  const keel_subgraph_info info = description.subgraph_info(subgraph);
  for (size_t i = 0; i < info.input_count; ++i) {
    const keel_id id{subgraph, info.inputs[i]};
    inputs_.push_back(
        {id, description.tensor_name(id), &frame_.input(i).value(), &frame_.input(i)});
  }
  for (size_t i = 0; i < info.output_count; ++i) {
    const keel_id id{subgraph, info.outputs[i]};
    outputs_.push_back({id, description.tensor_name(id), &frame_.output(i), frame_.output_slot(i)});
  }
  if (signature != nullptr) {
    // A signature may give one tensor several names, and the subgraph then lists it as often.
    const auto rename = [](std::vector<Endpoint>& ports, std::span<const keel_port> names) {
      std::unordered_map<int32_t, std::vector<const char*>> by_tensor;
      for (auto name = names.rbegin(); name != names.rend(); ++name) {
        by_tensor[name->tensor].push_back(name->name);
      }
      for (Endpoint& port : ports) {
        std::vector<const char*>& left = by_tensor[port.tensor.index];
        if (left.empty()) continue;
        port.name = left.back();
        left.pop_back();
      }
    };
    rename(inputs_, signature->inputs);
    rename(outputs_, signature->outputs);
  }
  for (size_t i = 0; i < extra_outputs.size(); ++i) {
    Slot& extra = executor.extra_outputs()[i];
    outputs_.push_back(
        {extra_outputs[i], description.tensor_name(extra_outputs[i]), &extra.value(), &extra});
  }
}

const Ports::Endpoint& Ports::port(Side side, size_t index) const {
  require_argument(index < count(side), "there is no ", noun(side), " ", index, "; the model has ",
                   count(side));
  return list(side)[index];
}

Ports::Endpoint& Ports::input_port(size_t index) {
  return const_cast<Endpoint&>(port(Side::kInput, index));
}

std::string Ports::describe(Side side, size_t index) const {
  return concat(noun(side), " ", index, " (", Quoted{port(side, index).name}, ")");
}

keel_tensor_info Ports::info(Side side, size_t index) const {
  keel_tensor_info result = model_.tensor_info(port(side, index).tensor);
  result.name = port(side, index).name;
  return result;
}

size_t Ports::find(Side side, std::string_view name) const {
  const std::vector<Endpoint>& ports = list(side);
  for (const bool by_tensor_name : {false, true}) {
    const auto matches = [&](const Endpoint& port) {
      return name == (by_tensor_name ? model_.description().tensor_name(port.tensor) : port.name);
    };
    const auto found = std::ranges::find_if(ports, matches);
    if (found == ports.end()) continue;
    const bool is_ambiguous = std::any_of(found + 1, ports.end(), [&](const Endpoint& other) {
      return matches(other) && std::memcmp(&other.tensor, &found->tensor, sizeof(keel_id)) != 0;
    });
    require_argument(!is_ambiguous, "several ", noun(side), "s are named ", Quoted{name},
                     "; give an index instead");
    return static_cast<size_t>(found - ports.begin());
  }
  std::string names;
  for (const Endpoint& port : ports) names += concat(names.empty() ? "" : ", ", Quoted{port.name});
  fail(KEEL_INVALID_ARGUMENT, "there is no ", noun(side), " ", Quoted{name},
       "; the model has: ", names);
}

void Ports::resize_input(size_t index, const Shape& shape) {
  Endpoint& input = input_port(index);
  if (shape == input.value->shape) return;
  validate_input_shape(input.value->type, shape, describe(Side::kInput, index));
  input.slot->clear(shape);
  input.bound = {};
}

void Ports::validate_input(size_t index, const keel_tensor& tensor) const {
  checked_value(tensor, value(Side::kInput, index), [&] { return describe(Side::kInput, index); });
}

void Ports::set_input(size_t index, const keel_tensor& tensor) {
  validate_input(index, tensor);
  Endpoint& input = input_port(index);
  input.slot->copy_from(as_value(tensor, input.value->type));
  input.bound = {};
}

std::span<std::byte> Ports::input_buffer(size_t index) {
  Endpoint& input = input_port(index);
  if (input.value->type == DType::kString) {
    fail(KEEL_INVALID_ARGUMENT, describe(Side::kInput, index), " holds strings, which must be set");
  }
  const bool was_set = input.value->data != nullptr && input.bound.empty();
  std::byte* memory = input.slot->allocate(input.value->shape);
  if (!was_set) std::memset(memory, 0, input.value->bytes());
  input.bound = {};
  return {memory, input.value->bytes()};
}

keel_tensor Ports::input(size_t index) const {
  const Endpoint& input = port(Side::kInput, index);
  keel_tensor tensor = as_tensor(*input.value);
  if (!input.bound.empty()) tensor.data = input.bound.data();
  return tensor;
}

bool Ports::has_declared_input_shapes() const {
  return std::ranges::all_of(inputs_, [&](const Endpoint& input) {
    const keel_tensor_info declared = model_.tensor_info(input.tensor);
    return std::ranges::equal(input.value->shape, std::span(declared.shape, declared.rank));
  });
}

void Ports::require_capacity(Side side, size_t index, size_t capacity) const {
  const Value& needed = value(side, index);
  if (capacity >= needed.bytes()) return;
  fail(KEEL_INVALID_ARGUMENT, describe(side, index), " is ", needed, " and takes ", needed.bytes(),
       " bytes, but its buffer has ", capacity);
}

void Ports::validate(std::span<const keel_binding> bindings, bool outputs_are_known) const {
  // What would be bound afterwards: the inputs, then the outputs.
  std::vector<keel_binding> all;
  for (const Side side : {Side::kInput, Side::kOutput}) {
    for (size_t i = 0; i < count(side); ++i) {
      all.push_back(
          {side == Side::kOutput, i, list(side)[i].bound.data(), list(side)[i].bound.size()});
    }
  }
  for (const keel_binding& binding : bindings) {
    const Side side = side_of(binding);
    const DType type = value(side, binding.index).type;
    all[binding.index + (binding.is_output ? inputs_.size() : 0)] = binding;
    if (binding.data == nullptr) continue;
    const std::string name = describe(side, binding.index);
    require_argument(type != DType::kString, name, " holds strings, which cannot be bound");
    const size_t alignment = std::clamp<size_t>(element_bytes(type), 1, 8);
    require_argument(reinterpret_cast<uintptr_t>(binding.data) % alignment == 0, "the buffer for ",
                     name, " is not aligned to ", alignment, " bytes");
    if (side == Side::kInput || outputs_are_known)
      require_capacity(side, binding.index, binding.capacity);
  }
  std::erase_if(all, [](const keel_binding& binding) { return buffer_of(binding).empty(); });
  std::ranges::sort(all, std::less(), &keel_binding::data);
  for (size_t i = 0; i < all.size(); ++i) {
    const void* end = buffer_of(all[i]).data() + all[i].capacity;
    for (size_t k = i + 1; k < all.size() && std::less<const void*>()(all[k].data, end); ++k) {
      if (!all[i].is_output && !all[k].is_output) continue;
      if (all[i].is_output != all[k].is_output && all[i].data == all[k].data) continue;
      fail(KEEL_INVALID_ARGUMENT, "the buffers for ", describe(side_of(all[i]), all[i].index),
           " and ", describe(side_of(all[k]), all[k].index), " overlap");
    }
  }
}

void Ports::bind(std::span<const keel_binding> bindings) {
  // All that needs memory comes first.
  std::vector<std::span<std::byte>> buffers;
  for (const Endpoint& output : outputs_) buffers.push_back(output.bound);
  for (const keel_binding& binding : bindings) {
    if (binding.is_output) buffers[binding.index] = buffer_of(binding);
  }
  std::unordered_map<const std::byte*, size_t> bound_outputs;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (!buffers[i].empty()) bound_outputs[buffers[i].data()] = i;
  }
  bound_outputs_ = std::move(bound_outputs);
  for (const keel_binding& binding : bindings) {
    Endpoint& port = (binding.is_output ? outputs_ : inputs_)[binding.index];
    if (binding.data == nullptr && port.bound.empty()) continue;
    port.bound = buffer_of(binding);
    if (port.slot == nullptr) continue;
    port.slot->clear(port.value->shape);
    if (binding.is_output) port.slot->prefer(port.bound);
  }
}

size_t Ports::unpadded_binding_bytes() const {
  size_t total = 0;
  for (const Side side : {Side::kInput, Side::kOutput}) {
    for (const Endpoint& port : list(side)) {
      const size_t bytes = port.value->bytes();
      if (!port.bound.empty() && port.bound.size() < bytes + kTailPadding) total += bytes;
    }
  }
  return total;
}

void Ports::restore_outputs_on_failure(FunctionRef<void()> work) {
  std::vector<std::pair<Slot*, Slot::Snapshot>> snapshots;
  snapshots.reserve(outputs_.size());
  try {
    for (const Endpoint& output : outputs_) {
      if (output.slot != nullptr) snapshots.emplace_back(output.slot, output.slot->snapshot());
    }
    work();
  } catch (...) {
    // Backwards, since one slot may be several outputs.
    for (; !snapshots.empty(); snapshots.pop_back()) {
      snapshots.back().first->restore(std::move(snapshots.back().second));
    }
    throw;
  }
}

void Ports::require_inputs_set() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Endpoint& input = inputs_[i];
    if (input.bound.empty() && input.value->data == nullptr && input.value->elements() != 0) {
      fail(KEEL_INVALID_ARGUMENT, describe(Side::kInput, i), " is not set");
    }
  }
}

bool Ports::try_read_in_place(size_t index) {
  const Endpoint& input = inputs_[index];
  if (input.bound.size() < input.value->bytes() + kTailPadding) return false;
  if (const auto found = bound_outputs_.find(input.bound.data()); found != bound_outputs_.end()) {
    const size_t output = found->second;
    if (outputs_[output].value != input.value) {
      if (!may_share_buffers_ || output >= frame_.output_count() ||
          outputs_[output].slot == nullptr || frame_.is_read_after_run(index)) {
        return false;
      }
      frame_.share_buffer(index, output);
    }
  }
  input.slot->point_at(input.bound.data());
  return true;
}

void Ports::before_run() {
  frame_.end_sharing();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Endpoint& input = inputs_[i];
    if (!input.bound.empty()) {
      if (try_read_in_place(i)) continue;
      std::memcpy(input.slot->allocate(input.value->shape), input.bound.data(),
                  input.value->bytes());
    } else if (input.value->data == nullptr) {
      input.slot->allocate(input.value->shape);
    }
  }
}

void Ports::after_run() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Endpoint& output = outputs_[i];
    if (output.bound.empty() || output.value->data == nullptr ||
        output.value->data == output.bound.data()) {
      continue;
    }
    require_capacity(Side::kOutput, i, output.bound.size());
    std::memcpy(output.bound.data(), output.value->data, output.value->bytes());
  }
}

}  // namespace keel::core
