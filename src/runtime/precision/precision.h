#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/platform/target.h"
#include "keel/keel.h"
#include "src/runtime/model.h"
#include "subgraph_builder/passes/optimizations.h"

namespace keel::core {

// The optimizations that the options name, with the precision that is in effect: the one that was
// asked for or that the model allows, if the kernels and the CPU can gain from it.
Optimizations choose_optimizations(const keel_runner_options& options, const Model& model,
                                   const Target& target);

// Whether both the target and this machine have them.
bool has_instructions(const Target& target, keel_precision precision);

// Nothing without a cache folder. It reads the whole model.
std::optional<std::string> precision_record_path(const Model& model, int32_t subgraph);

}  // namespace keel::core
