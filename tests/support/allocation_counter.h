#pragma once

#include <cstddef>

#include "weights/base/function_ref.h"

namespace keel::test {

// False under a sanitizer, or with a C library other than glibc.
bool can_count_allocations();

// The calls to malloc and its relatives, by any thread and any library, while `work` runs.
size_t count_allocations(core::FunctionRef<void()> work);

}  // namespace keel::test
