#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_mfcc_kernels(KernelRegistry& registry);

}  // namespace keel::core
