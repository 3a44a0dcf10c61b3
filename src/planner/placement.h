#pragma once

#include "src/kernels/kernel.h"

namespace keel::core {

struct KernelChoice {
  Kernel kernel;  // None for a node that goes to XNNPACK.
  const char* reason;
  ParameterSet tunable = 0;
};

// A node goes to the first that takes it: a tuned kernel that the policy prefers, XNNPACK, any
// other tuned kernel, a vector kernel, the reference kernel. The request's parameters may put
// XNNPACK first, or last but for the reference kernel.
KernelChoice choose_kernel(const KernelRequest& request);

// The same where XNNPACK is out of reach, so the choice always has a kernel.
Kernel choose_own_kernel(const KernelRequest& request);

// For a node that is folded once. Tuned kernels are left out, since they would pack weights for one
// use.
Kernel choose_plain_kernel(const KernelRequest& request);

inline bool is_held_to_one_thread(const Parameters& parameters) {
  return parameters.get<ThreadsChoice>(Parameter::kThreads) == ThreadsChoice::kOne;
}

}  // namespace keel::core
