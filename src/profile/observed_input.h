// What a profile keeps of a run's inputs: their shapes, and how much of a sequence is padding.
#pragma once

#include <string>

#include "keel/keel.h"

namespace keel::core {

struct ObservedInput {
  keel_id id;
  const char* name;    // The model's own text.
  std::string tensor;  // Such as "int32[1,128]".
  int64_t length = 0;  // Of the last axis.
  bool is_length_fixed = true;
  // For token ids and masks, the share of the length that no row uses. Otherwise 0.
  double padding_share = 0;
};

ObservedInput observe_input(const keel_tensor_info& info, const keel_tensor& tensor);

// Such as "float32[1,224,224,3]".
std::string describe_type_and_shape(const keel_tensor& tensor);

}  // namespace keel::core
