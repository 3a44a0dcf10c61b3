// Chooses a model's precisions under a budget of error, from sample files.
#pragma once

#include <string>
#include <vector>

#include "src/tools/io/formats/json.h"
#include "src/tools/session/input_loader.h"

namespace keel::tools {

struct PrecisionReport {
  struct Layer {
    keel_layer_precision choice;
    std::string type;
  };

  double max_error = 0;
  size_t sample_count = 0;
  keel_precision_tuning_result result{};
  std::vector<Layer> layers;
};

// Each of `sample_paths` is a sample's file, or a folder of them. `inputs` gives what they leave
// out.
PrecisionReport tune_precision(const SessionOptions& options, const InputOptions& inputs,
                               const std::vector<std::string>& sample_paths, double max_error,
                               Observer& observer);

std::string to_text(const PrecisionReport& report);
Json to_json(const PrecisionReport& report);

}  // namespace keel::tools
