#include "subgraph_builder/xnnpack/internals.h"

#include <vector>

#include "xnnpack/allocator.h"
#include "xnnpack/operator.h"
#include "xnnpack/subgraph.h"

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

}  // namespace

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

void forget_memory(xnn_runtime_t runtime) {
  runtime->memory_planned = false;
  runtime->has_been_setup = false;
}

size_t estimate_bytes(xnn_runtime_t runtime) {
  return runtime->num_ops * (sizeof(xnn_operator_data) + sizeof(xnn_operator)) +
         runtime->num_values * sizeof(xnn_value);
}

size_t workspace_bytes(xnn_workspace_t workspace) { return workspace->size; }

void free_memory(xnn_workspace_t workspace) {
  for (xnn_runtime_t user = workspace->first_user; user != nullptr;
       user = user->next_workspace_user) {
    forget_memory(user);
  }
  xnn_release_simd_memory(workspace->data);
  workspace->data = nullptr;
  workspace->size = 0;
}

}  // namespace keel::core::xnn_internals
