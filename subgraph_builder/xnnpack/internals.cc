#include "subgraph_builder/xnnpack/internals.h"

#include <cstdlib>
#include <utility>
#include <vector>

#include "xnnpack/allocator.h"
#include "xnnpack/memory-planner.h"
#include "xnnpack/operator.h"
#include "xnnpack/subgraph.h"

extern "C" xnn_status xnn_plan_memory(xnn_runtime_t runtime);

namespace keel::core::xnn_internals {
namespace {

struct Creation {
  std::vector<xnn_create_operator_fn> originals;
  FunctionRef<void(uint32_t)> before_node;
};

thread_local const Creation* creation = nullptr;

xnn_status announce_and_create(const xnn_node* node, const xnn_value* values, size_t value_count,
                               xnn_operator_data* data, xnn_code_cache* code_cache,
                               xnn_weights_cache_t cache) {
  creation->before_node(node->id);
  return creation->originals[node->id](node, values, value_count, data, code_cache, cache);
}

// XNNPACK's memory planner does not check its three allocations. While it runs they are cut from
// this block, which was allocated beforehand.
thread_local std::byte* planner_memory = nullptr;

thread_local bool has_run_out = false;

void* noted(void* memory) {
  if (memory == nullptr) has_run_out = true;
  return memory;
}

void* allocate(void* context, size_t bytes) {
  if (planner_memory == nullptr) return noted(xnn_default_allocator.allocate(context, bytes));
  return std::exchange(planner_memory, planner_memory + bytes);
}

void* reallocate(void* context, void* memory, size_t bytes) {
  return noted(xnn_default_allocator.reallocate(context, memory, bytes));
}

void* allocate_aligned(void* context, size_t alignment, size_t bytes) {
  return noted(xnn_default_allocator.aligned_allocate(context, alignment, bytes));
}

void deallocate(void* context, void* memory) {
  if (planner_memory == nullptr) xnn_default_allocator.deallocate(context, memory);
}

xnn_status plan_memory(xnn_runtime_t runtime) {
  // For each value and node: its record, a pointer to that, and the two ends of a live block.
  constexpr size_t kBytesEach = sizeof(xnn_usage_record) + sizeof(void*) + 2 * sizeof(size_t);
  void* block = std::malloc(kBytesEach * (runtime->num_values + runtime->num_ops));
  if (block == nullptr) return xnn_status_out_of_memory;
  planner_memory = static_cast<std::byte*>(block);
  const xnn_status status = xnn_plan_memory(runtime);
  planner_memory = nullptr;
  std::free(block);
  return status;
}

}  // namespace

xnn_status initialize() {
  static const xnn_allocator kAllocator{
      .allocate = allocate,
      .reallocate = reallocate,
      .deallocate = deallocate,
      .aligned_allocate = allocate_aligned,
      .aligned_deallocate = xnn_default_allocator.aligned_deallocate};
  return xnn_initialize(&kAllocator);
}

bool take_allocation_failure() { return std::exchange(has_run_out, false); }

uint32_t node_count(xnn_subgraph_t subgraph) { return subgraph->num_nodes; }

void mark_last_node_depthwise(xnn_subgraph_t subgraph) {
  subgraph->nodes[subgraph->num_nodes - 1].flags |= XNN_FLAG_DEPTHWISE_CONVOLUTION;
}

xnn_status create_runtime(xnn_subgraph_t subgraph, xnn_weights_cache_t cache,
                          xnn_workspace_t workspace, pthreadpool_t pool,
                          FunctionRef<void(uint32_t)> before_node, xnn_runtime_t* runtime) {
  Creation current{{}, before_node};
  for (uint32_t i = 0; i < subgraph->num_nodes; ++i) {
    current.originals.push_back(subgraph->nodes[i].create);
    subgraph->nodes[i].create = announce_and_create;
  }
  creation = &current;
  const xnn_status status =
      xnn_create_runtime_v4(subgraph, cache, workspace, pool, XNN_FLAG_NO_OPERATOR_FUSION, runtime);
  creation = nullptr;
  return status;
}

void delete_runtime(xnn_runtime_t runtime, xnn_runtime_t newer) {
  if (newer != nullptr) {
    newer->next_workspace_user = runtime->next_workspace_user;
    runtime->next_workspace_user = std::exchange(runtime->workspace->first_user, runtime);
  }
  xnn_delete_runtime(runtime);
}

xnn_status reshape(xnn_runtime_t runtime) {
  for (size_t node = 0; node < runtime->num_ops; ++node) {
    xnn_operator_data& data = runtime->opdata[node];
    if (data.operator_objects[0] == nullptr) continue;
    const xnn_status status =
        data.reshape(&data, runtime->values, runtime->num_values, runtime->threadpool);
    if (status != xnn_status_success && status != xnn_status_reallocation_required) return status;
  }
  const xnn_status status = plan_memory(runtime);
  runtime->memory_planned = status == xnn_status_success;
  return status;
}

xnn_status run_nodes(xnn_runtime_t runtime, uint32_t first, uint32_t end, pthreadpool_t pool) {
  for (uint32_t node = first; node < end; ++node) {
    for (size_t part = 0; part < XNN_MAX_OPERATOR_OBJECTS; ++part) {
      xnn_operator_t op = runtime->opdata[node].operator_objects[part];
      if (op == nullptr) continue;
      const xnn_status status = xnn_run_operator_with_index(op, node, part, pool);
      if (status != xnn_status_success) return status;
    }
  }
  return xnn_status_success;
}

bool has_memory(xnn_runtime_t runtime) { return runtime->memory_planned; }

size_t estimate_bytes(xnn_runtime_t runtime) {
  return runtime->num_ops * (sizeof(xnn_operator_data) + sizeof(xnn_operator)) +
         runtime->num_values * sizeof(xnn_value);
}

size_t workspace_bytes(xnn_workspace_t workspace) { return workspace->size; }

void free_memory(xnn_workspace_t workspace) {
  for (xnn_runtime_t user = workspace->first_user; user != nullptr;
       user = user->next_workspace_user) {
    user->memory_planned = false;
    user->has_been_setup = false;
  }
  xnn_release_simd_memory(workspace->data);
  workspace->data = nullptr;
  workspace->size = 0;
}

}  // namespace keel::core::xnn_internals
