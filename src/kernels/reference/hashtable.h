// The HASHTABLE operators.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_hashtable_kernels(KernelRegistry& registry);

}  // namespace keel::core
