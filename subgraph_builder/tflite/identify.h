#pragma once

#include <cstddef>
#include <span>

namespace keel::core {

// Throws unless the bytes begin as a .tflite does. The message says what they are instead.
void require_tflite_header(std::span<const std::byte> bytes);

}  // namespace keel::core
