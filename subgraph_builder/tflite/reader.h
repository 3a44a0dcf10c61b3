#pragma once

#include <memory>

#include "keel/keel.h"
#include "subgraph_builder/model/program.h"

namespace keel::core {

// Verifies and reads the .tflite that the container is, or that is its `section`. Throws if it is
// damaged, or if none of its signatures can run, nor its first subgraph.
// `allow_unavailable_operators` lifts the latter where operators are the cause.
LoadedModel read_tflite(std::shared_ptr<const Container> container, const Section* section,
                        const keel_model_options& options);

}  // namespace keel::core
