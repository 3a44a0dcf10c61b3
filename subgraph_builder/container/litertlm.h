// LiteRT-LM's container: a header that lists sections.
#pragma once

#include "subgraph_builder/container/section.h"

namespace keel::core {

bool is_litertlm(std::span<const std::byte> file);
std::vector<Section> read_litertlm(std::span<const std::byte> file);

}  // namespace keel::core
