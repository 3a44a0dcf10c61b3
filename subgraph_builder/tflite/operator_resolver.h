#pragma once

#include <span>
#include <string>
#include <vector>

#include "subgraph_builder/ops/definition.h"
#include "subgraph_builder/tflite/model_file.h"

namespace keel::core {

// The `details` of an Op::CUSTOM node that the caller implements.
struct CallerOperator {
  keel_status (*run)(void* user_data, keel_custom_call* call);
  void* user_data;
  std::span<const uint8_t> options;
};

// Finds what implements each of a file's operator codes.
class OperatorResolver {
 public:
  struct Resolution {
    const OpDefinition* definition = nullptr;  // Null if it is unavailable.
    const keel_custom_operator* caller = nullptr;
  };

  OperatorResolver(const ModelFile& file, std::span<const keel_custom_operator> custom_operators);

  const Resolution& resolve(size_t code_index) const { return resolutions_[code_index]; }
  std::vector<bool> available_codes() const;
  // One message for all the unavailable operators that the file uses; empty if there are none.
  std::string describe_unavailable() const;

 private:
  const ModelFile& file_;
  std::vector<Resolution> resolutions_;
};

}  // namespace keel::core
