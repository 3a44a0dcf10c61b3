// Changes to a model's unpacked tables. Its indices may be out of range, before and after.
#pragma once

#include "editable_generated.h"
#include "tests/fuzz/driver/dice.h"

namespace keel::fuzz {

// One change of a shape, a type, a quantization, a constant or the wiring.
void edit_model(fb::ModelT& model, Dice& dice);

// Moves the operators of `other`'s first subgraph to the end of `model`'s.
void append_model(fb::ModelT& model, fb::ModelT other, Dice& dice);

}  // namespace keel::fuzz
