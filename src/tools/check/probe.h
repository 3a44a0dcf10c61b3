// Tries an accelerator in a child process, and remembers whether to use it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keel/fallback.hpp"
#include "src/tools/io/formats/json.h"
#include "src/tools/session/input_loader.h"

namespace keel::tools {

struct ProbeOptions {
  SessionOptions session;  // Only the model, section, signature and threads count.
  InputOptions inputs;
  std::vector<std::string> command;  // It is called with MODEL INPUT_DIR OUTPUT_DIR.
  // Allowed for starting and compiling, if the command writes no timing.json.
  double start_up_seconds = 2;
  // fallback.h documents the rest, as fields of keel_guard_options.
  std::string state_dir;
  std::string device;
  std::optional<std::string> driver;  // The default is the command.
  size_t child_memory_limit = 0;
  double compile_timeout_seconds = 0;
  double tolerance = 0;
  uint64_t retries = 0;
};

struct ProbeReport {
  keel_guard_info info;  // Without its texts, which follow.
  std::string detail;
  std::string log;
};

ProbeReport probe(const ProbeOptions& options, Observer& observer);

std::string to_text(const ProbeReport& report);
Json to_json(const ProbeReport& report);

}  // namespace keel::tools
