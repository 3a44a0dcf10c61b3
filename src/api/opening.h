// What the functions that open or describe a model share.
#pragma once

#include <memory>
#include <span>

#include "keel/keel.h"
#include "src/runtime/model.h"

namespace keel::core {

// The caller's options, checked.
keel_model_options read_model_options(const keel_model_options* given);

// A null `section` stands for the whole file.
std::shared_ptr<const Model> open_model(const std::shared_ptr<const Container>& container,
                                        const Section* section, const keel_model_options& options);

inline keel_string as_string(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace keel::core
