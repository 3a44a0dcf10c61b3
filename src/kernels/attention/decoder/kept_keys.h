// Which keys a row of a mask leaves. Attention reads this in place of the row, so that its work
// does not depend on the keys that are hidden.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/kernels/attention/decoder/fused_nodes.h"

namespace keel::core::decoder {

// A key is hidden if its mask lowers its score by more than this, against the row's most favoured
// key. Its weight is then zero unless the scores differ by thousands. Exporters mask with -10000 or
// less, which bfloat16 makes -9984.
inline constexpr float kHidingGap = 8192;

inline constexpr int64_t kKeysPerWord = 64;

// The bits of keys `begin` to `end` of a word, of which there is at least one.
constexpr uint64_t key_bits(int64_t begin, int64_t end) {
  return ~uint64_t{0} >> (kKeysPerWord - (end - begin)) << begin;
}

// What a row of a mask does to the scores of the keys that it keeps.
enum class MaskEffect : uint8_t {
  kNone,
  kChanges,
  // It would hide every key, by a finite number that leaves nothing of the scores. So all keys get
  // one weight, whatever the query.
  kLevels,
};

// A view of the words that describe one row. Every row keeps a key.
class KeptKeys {
 public:
  enum Field : uint8_t { kBegin, kEnd, kEffect, kFirstBits };

  static constexpr int64_t words_for(int64_t length) {
    return kFirstBits + (length + kKeysPerWord - 1) / kKeysPerWord;
  }

  KeptKeys() = default;
  explicit KeptKeys(const uint64_t* words) : words_(words) {}

  // From the first key that is kept to the last.
  int64_t begin() const { return static_cast<int64_t>(words_[kBegin]); }
  int64_t end() const { return static_cast<int64_t>(words_[kEnd]); }
  MaskEffect effect() const { return static_cast<MaskEffect>(words_[kEffect]); }
  uint64_t bits(int64_t word) const { return words_[kFirstBits + word]; }
  bool has(int64_t key) const { return (bits(key / kKeysPerWord) >> key % kKeysPerWord & 1) != 0; }

 private:
  const uint64_t* words_;
};

// Writes the KeptKeys of a row of `length`, which may be null for no mask. Without `may_hide`, they
// are all the keys.
void find_kept_keys(const MaskRule& rule, const std::byte* row, int64_t length, bool may_hide,
                    uint64_t* words);

// The rows of a mask without repeats.
KeptKeysAttributes distinct_rows(const StridedMatrices& mask, const MaskRule& rule);

}  // namespace keel::core::decoder
