// Exporters store values with the positions last, so that even one token touches a page of each
// channel's row. A generator owns its cache, and so may keep each position's values together.
#pragma once

#include <memory>

#include "src/generate/interface.h"

namespace keel::core {

// Sets `is_transposed` for the state that every signature can take so.
void choose_cache_layout(const Model& model, LanguageInterface& interface);

// The graph of a step for that layout. Null if it is the model's own.
std::unique_ptr<SourceGraph> graph_for_layout(const Model& model,
                                              const LanguageInterface& interface,
                                              const StepInterface& step);

}  // namespace keel::core
