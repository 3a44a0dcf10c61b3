// MediaPipe's container: a ZIP archive whose members are stored without compression.
#pragma once

#include "subgraph_builder/container/section.h"

namespace keel::core {

bool is_task(std::span<const std::byte> file);
// The members of an archive within it are listed as "outer/inner". No checksum is verified, since
// that would read the whole file.
std::vector<Section> read_task(std::span<const std::byte> file);

}  // namespace keel::core
