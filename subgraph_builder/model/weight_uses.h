#pragma once

#include "subgraph_builder/model/program.h"

namespace keel::core {

// Sets Constant::most_rows of the quantized weights in all subgraphs.
void note_weight_uses(Program& program);

}  // namespace keel::core
