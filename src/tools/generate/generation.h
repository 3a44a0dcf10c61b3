// Generating tokens from a prompt, and how fast that went.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "keel/generate.hpp"
#include "src/tools/io/formats/json.h"
#include "src/tools/session/session.h"

namespace keel::tools {

struct GenerationRequest {
  SessionOptions session;
  std::optional<std::string> restore_path;  // A saved conversation, which the prompt continues.
  std::vector<int32_t> prompt;
  // It ends where the cache does, at the latest. Its callback is not used.
  GenerationOptions generation;
  bool saves_conversation = false;
};

enum class FinishReason : uint8_t { kStop, kMaxTokens, kCacheFull };

struct Generation {
  std::string model;
  int32_t threads = 0;
  std::vector<int32_t> tokens;
  std::vector<float> log_probabilities;  // Empty unless they were asked for.
  FinishReason finish_reason = FinishReason::kMaxTokens;
  size_t prefill_tokens = 0;     // Those that the model read for the first new one.
  double load_milliseconds = 0;  // Opening, restoring, planning and packing.
  double prefill_milliseconds = 0;
  double decode_milliseconds = 0;  // For all new tokens but the first.
  uint64_t peak_resident_bytes = 0;
  std::string saved_conversation;  // Empty unless it was asked for.
};

Generation generate(const GenerationRequest& request, Observer& observer);

std::string to_text(const Generation& generation);
Json to_json(const Generation& generation);

}  // namespace keel::tools
