// Lookups in tables of embeddings that do more than copy rows.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_embedding_kernels(KernelRegistry& registry);

}  // namespace keel::core
