#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "src/fallback/deadline.h"
#include "src/fallback/outcome.h"

namespace keel::core {

// Runs a command within its budgets, and notes its exit, time, memory and output in `outcome`.
// Throws a Rejection unless it succeeds. Its process group does not outlive the call, or the
// caller.
void run_child(const std::vector<std::string>& command, const Deadline& deadline,
               size_t memory_limit, Outcome& outcome);

}  // namespace keel::core
