#include "src/runtime/resources.h"

#include <algorithm>

namespace keel::core {

void require_within(size_t memory_limit, size_t bytes, const char* purpose) {
  if (memory_limit != 0 && bytes > memory_limit) {
    fail(KEEL_OUT_OF_MEMORY, "the model needs ", bytes, " bytes for its ", purpose,
         ", and the memory limit is ", memory_limit);
  }
}

void run_once(const Kernel& kernel, const NodeView& node, std::span<std::byte* const> outputs,
              const Resources& resources) {
  SmallVector<void*, 8> operands;
  for (size_t i = 0; i < node.input_count(); ++i) {
    operands.push_back(node.has_input(i) ? const_cast<std::byte*>(node.input(i).data) : nullptr);
  }
  for (std::byte* output : outputs) operands.push_back(output);
  resources.require_memory(kernel.scratch_bytes);
  kernel.run({operands.data(), node.input_count(), resources.workspace.arena(kernel.scratch_bytes),
              resources.threads, resources.interrupt});
}

bool has_output_elements(const NodeView& node) {
  return std::ranges::any_of(node.node().outputs,
                             [&](ValueId id) { return node.graph()[id].elements() != 0; });
}

}  // namespace keel::core
