#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "keel/keel.h"
#include "src/runtime/control/executor.h"

namespace keel::core {

// A tensor of the C ABI that looks at `value`.
keel_tensor as_tensor(const Value& value);
// The reverse, for a caller's tensor that is to replace `target`. Throws unless it has that type,
// and data that fits its shape. `name` describes the target.
Value checked_value(const keel_tensor& tensor, const Value& target,
                    FunctionRef<std::string()> name);

// A runner's inputs and outputs as the caller sees them: their names, and the caller's buffers.
// A function that throws changes nothing, but for those of a run.
class Ports {
 public:
  enum class Side : bool { kInput, kOutput };

  // `signature` may be null. The extra outputs follow the subgraph's own.
  Ports(Executor& executor, int32_t subgraph, const Signature* signature,
        std::span<const keel_id> extra_outputs);

  size_t count(Side side) const { return list(side).size(); }
  keel_tensor_info info(Side side, size_t index) const;
  size_t find(Side side, std::string_view name) const;
  const Value& value(Side side, size_t index) const { return *port(side, index).value; }
  std::string describe(Side side, size_t index) const;

  void resize_input(size_t index, const Shape& shape);
  // Throws if `set_input` would refuse the tensor.
  void validate_input(size_t index, const keel_tensor& tensor) const;
  void set_input(size_t index, const keel_tensor& tensor);
  std::span<std::byte> input_buffer(size_t index);
  keel_tensor input(size_t index) const;
  bool has_declared_input_shapes() const;

  // Checks bindings against the inputs' shapes, and the outputs' if those are known.
  void validate(std::span<const keel_binding> bindings, bool outputs_are_known) const;
  void bind(std::span<const keel_binding> bindings);
  // Of the tensors whose buffers have no room for padding, so that each run copies them.
  size_t unpadded_binding_bytes() const;

  // Does `work`, which may give the outputs other shapes and memory. That is undone if it throws.
  void restore_outputs_on_failure(FunctionRef<void()> work);

  void require_inputs_set() const;
  // Copies from bound buffers that cannot be used in place.
  void before_run();
  // Copies to such buffers.
  void after_run();

 private:
  struct Endpoint {
    keel_id tensor;
    const char* name;
    const Value* value;
    Slot* slot;  // Null for an output that is not computed into a slot of its own.
    std::span<std::byte> bound;
  };

  const std::vector<Endpoint>& list(Side side) const {
    return side == Side::kInput ? inputs_ : outputs_;
  }
  const Endpoint& port(Side side, size_t index) const;
  Endpoint& input_port(size_t index);
  void require_capacity(Side side, size_t index, size_t capacity) const;
  // Points the input's slot at its bound buffer, unless that must be copied before the run.
  bool try_read_in_place(size_t index);

  const Model& model_;
  Frame& frame_;
  bool may_share_buffers_;
  std::vector<Endpoint> inputs_;
  std::vector<Endpoint> outputs_;
  // Those that are bound, by their buffers.
  std::unordered_map<const std::byte*, size_t> bound_outputs_;
};

}  // namespace keel::core
