#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "keel/container.h"

namespace keel::core {

inline constexpr size_t kMaxLanguageInfoBytes = size_t{4} << 20;

// A language model's special tokens and chat template, from the protocol buffer of its container.
// Its text stays in those bytes.
class LanguageInfo {
 public:
  LanguageInfo() = default;
  LanguageInfo(const LanguageInfo&) = delete;
  LanguageInfo& operator=(const LanguageInfo&) = delete;

  // These throw if the message is damaged.
  void read_litertlm(std::span<const std::byte> message);
  void read_task(std::span<const std::byte> message);

  keel_language_info get() const;

 private:
  keel_special_token read_token(std::span<const std::byte> message);

  keel_language_info info_{};
  std::vector<keel_special_token> stops_;
  std::deque<std::vector<int32_t>> id_lists_;  // Those that the tokens point at.
};

}  // namespace keel::core
