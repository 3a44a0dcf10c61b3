#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

// VIEW, where it could not share its input's memory, and VAR_HANDLE.
void add_view_kernels(KernelRegistry& registry);

}  // namespace keel::core
