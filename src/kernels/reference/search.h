// TOPK_V2, UNIQUE and WHERE.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_search_kernels(KernelRegistry& registry);

}  // namespace keel::core
