#include "subgraph_builder/graph/dtype.h"

#include <array>

namespace keel::core {

const char* type_name(DType type) {
  static constexpr std::array<const char*, kDTypeCount> kNames{
      "float32",  "float16",  "int32",     "uint8",         "int64",      "string",
      "bool",     "int16",    "complex64", "int8",          "float64",    "complex128",
      "uint64",   "resource", "variant",   "uint32",        "uint16",     "int4",
      "bfloat16", "int2",     "uint4",     "float8_e4m3fn", "float8_e5m2"};
  return kNames[static_cast<size_t>(type)];
}

void append(std::string& text, DType type) { text += type_name(type); }

void append(std::string& text, TypeSet types) {
  const char* separator = "";
  for (int i = 0; i < kDTypeCount; ++i) {
    if (const auto type = static_cast<DType>(i); types.contains(type)) {
      text += separator;
      text += type_name(type);
      separator = ", ";
    }
  }
}

}  // namespace keel::core
