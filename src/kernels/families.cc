#include "src/kernels/families.h"

#include "src/kernels/reference/view.h"

namespace keel::core {

void add_all_kernels(KernelRegistry& registry) {
  // One line for each family.
  add_view_kernels(registry);
}

}  // namespace keel::core
