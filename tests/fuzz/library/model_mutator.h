// Changes a .tflite so that it stays a valid flatbuffer, and mostly a plausible model. Both give
// nothing if an input is not one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keel::fuzz {

std::string mutate_model(std::string_view bytes, uint32_t seed);
// Feeds the first model's output to the second.
std::string cross_models(std::string_view bytes, std::string_view other, uint32_t seed);

}  // namespace keel::fuzz
