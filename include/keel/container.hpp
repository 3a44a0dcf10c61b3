// Header-only C++20 over container.h, which documents each call.
#pragma once

#include "keel/container.h"
#include "keel/keel.hpp"

#ifdef KEEL_HAS_CPP_API  // Otherwise keel.hpp has said why not.

#include <vector>

namespace keel {

inline keel_container_info container_info(const Model& model) {
  return detail::query<keel_container_info>(keel_model_container, model.get());
}

inline std::vector<keel_section_info> sections(const Model& model) {
  std::vector<keel_section_info> all(container_info(model).section_count);
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = detail::query<keel_section_info>(keel_model_section, model.get(), i);
  }
  return all;
}

inline keel_language_info language_info(const Model& model) {
  return detail::query<keel_language_info>(keel_model_language, model.get());
}

}  // namespace keel

#endif  // KEEL_HAS_CPP_API
