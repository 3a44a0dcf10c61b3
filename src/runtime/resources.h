#pragma once

#include <cstddef>

#include "src/kernels/kernel.h"
#include "src/planner/kernel_families.h"
#include "src/profile/recorder.h"
#include "src/runtime/model.h"
#include "src/runtime/state.h"
#include "src/runtime/workspace.h"
#include "src/tuning/parameter_table.h"

namespace keel::core {

// A `memory_limit` of 0 allows any amount.
void require_within(size_t memory_limit, size_t bytes, const char* purpose);

// What a runner lends to everything that plans or runs for it. It has the turn at its workspace
// and its state.
struct Resources {
  const Model& model;
  const Target& target;
  WeightCache& weights;
  Workspace& workspace;
  State& state;
  ThreadPool& threads;
  const Interrupt& interrupt;
  const Optimizations& optimizations;
  const ParameterTable& parameters;
  size_t memory_limit;                          // 0 for none.
  Recorder* recorder = nullptr;                 // Null unless this run is profiled.
  FileTensor padding_mask = FileTensor::kNone;  // The input that the option skip_padding names.

  KernelRequest request(const NodeView& node, const Parameters& chosen = {}) const {
    return {node, target, all_kernels(), weights, threads, optimizations, chosen};
  }

  void require_memory(size_t bytes) const { require_within(memory_limit, bytes, "tensors"); }
};

// Runs a kernel once, outside any plan. The node's inputs have their data.
void run_once(const Kernel& kernel, const NodeView& node, std::span<std::byte* const> outputs,
              const Resources& resources);

// Whether there is anything for a kernel to write.
bool has_output_elements(const NodeView& node);

}  // namespace keel::core
