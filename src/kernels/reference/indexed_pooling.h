#pragma once

#include <cstdint>

#include "src/kernels/registry.h"

namespace keel::core {

[[noreturn]] void reject_unpool_place(float place, int64_t window_size);

void add_indexed_pooling_kernels(KernelRegistry& registry);

}  // namespace keel::core
