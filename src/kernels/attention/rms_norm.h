#pragma once

#include "src/kernels/kernel.h"
#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Makes one node of an RMS normalization whose squares fuse_moments has found.
void fuse_rms_norms(Graph& graph, const PassContext& context);

namespace f32 {
Kernel rms_norm(const KernelRequest& node);
}

}  // namespace keel::core
