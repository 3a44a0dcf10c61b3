#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace keel::core {

// FarmHash's Fingerprint64, which models that use LSH_PROJECTION were trained with. Only for keys
// of at least 4 bytes.
uint64_t farm_fingerprint(std::span<const std::byte> key);

}  // namespace keel::core
