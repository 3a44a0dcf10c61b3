// What a language model's signatures take and give, as told by their names and shapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "src/runtime/model.h"

namespace keel::core {

enum class InputRole : uint8_t {
  kTokens,
  kEmbeddings,
  kLayerEmbeddings,
  kPositions,
  kMask,
  kRange,  // The positions that a step writes, for composites.
  kState,
};

// A tensor that each step takes and gives again.
struct StateTensor {
  std::string_view name;
  const Value* declared;
  // Keys and values have a place for each position, and a mask hides those that are out of date.
  // Other state, such as that of a convolution or a ring buffer, cannot be taken back.
  bool is_by_position;
  std::optional<size_t> position_axis;  // If it is by position, and only one axis fits.
  bool is_transposed = false;           // The cache holds it with its last two dimensions swapped.
};

// A signature that reads `length` tokens.
struct StepInterface {
  struct Input {
    const char* name;
    ValueId id;
    const Value* declared;
    InputRole role;
    // For state: which tensor it is, and whether an output has its name.
    size_t state = 0;
    bool is_updated = false;
  };

  const char* key;
  size_t length;
  std::vector<Input> inputs;
};

struct LanguageInterface {
  size_t capacity;
  size_t vocabulary_size;
  std::vector<StateTensor> state;
  StepInterface decode;
  std::vector<StepInterface> prefills;  // The shortest first.

  bool can_rewind() const;
  bool takes(InputRole role) const;
};

inline constexpr const char* kLogitsName = "logits";

// Throws KEEL_UNSUPPORTED, with the cause, for a model that a generator cannot drive.
LanguageInterface find_language_interface(const Model& model);

}  // namespace keel::core
