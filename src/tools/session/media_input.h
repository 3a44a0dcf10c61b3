// Turns a picture or a sound into an input, and tells the user what it assumed on the way.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "src/tools/io/array.h"
#include "src/tools/io/formats/audio.h"
#include "src/tools/io/formats/image.h"
#include "src/tools/session/metadata.h"

namespace keel::tools {

// Tells the user each step that is taken on an input, once, and keeps them for a report.
// Thread-safe.
class PreprocessingLog {
 public:
  explicit PreprocessingLog(Observer& observer) : observer_(observer) {}

  void add(std::string_view input, std::string_view step);
  std::set<std::string> steps() const;

 private:
  Observer& observer_;
  mutable std::mutex mutex_;
  std::set<std::string> steps_;
};

struct InputTarget {
  keel_tensor_info info;
  Shape shape;
  bool is_shape_chosen;  // By the user.
  TensorMetadata metadata;
  PreprocessingLog& log;
};

// What the models of one family are trained on. It counts where flags and metadata say nothing.
struct PictureConvention {
  const char* family;
  double deviation;  // Pixels are divided by this.
  Fit fit = Fit::kStretch;
  int padding = 0;
};

struct MediaOptions {
  Resizing resizing;
  bool is_fit_chosen = false;  // By the user, and not by default.
  std::optional<bool> is_channels_first;
  bool is_bgr = false;
  // These override the model's metadata.
  std::vector<double> mean;
  std::vector<double> deviation;
  int sample_rate = 0;
  std::optional<int> padding;
  std::optional<PictureConvention> convention;
};

struct PictureInput {
  Array array;
  Placement placement;
};

PictureInput image_input(std::string_view bytes, const InputTarget& target,
                         const MediaOptions& options);
Array audio_input(Audio audio, const InputTarget& target, const MediaOptions& options);

}  // namespace keel::tools
