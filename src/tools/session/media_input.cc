#include "src/tools/session/media_input.h"

#include <algorithm>
#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/numbers.h"

namespace keel::tools {
namespace {

void tell(const InputTarget& target, std::string_view what) {
  target.log.add(target.info.name, what);
}

bool may_vary(const InputTarget& target, size_t axis) {
  return !target.is_shape_chosen && target.info.shape_signature != nullptr &&
         target.info.shape_signature[axis] < 0;
}

struct Normalization {
  std::vector<double> mean;
  std::vector<double> deviation;
  std::string source;

  double apply(double value, size_t channel) const {
    return (value - mean[channel % mean.size()]) / deviation[channel % deviation.size()];
  }
  std::string describe() const {
    const auto list = [](const std::vector<double>& values) {
      std::vector<float> rounded(values.begin(), values.end());
      return join(rounded, ",");
    };
    return fmt::format("normalised as (x - {}) / {} ({})", list(mean), list(deviation), source);
  }
};

// The options, or else the metadata, or else nothing.
std::optional<Normalization> stated_normalization(const InputTarget& target,
                                                  const MediaOptions& options, size_t channels) {
  const TensorMetadata& metadata = target.metadata;
  Normalization result{metadata.mean, metadata.deviation, "from the model's metadata"};
  if (!options.mean.empty() || !options.deviation.empty()) {
    result.source = metadata.mean.empty() ? "from flags" : "from flags, over the model's metadata";
    if (!options.mean.empty()) result.mean = options.mean;
    if (!options.deviation.empty()) result.deviation = options.deviation;
  }
  if (result.mean.empty() && result.deviation.empty()) return std::nullopt;
  if (result.mean.empty()) result.mean = {0};
  if (result.deviation.empty()) result.deviation = {1};
  for (const size_t count : {result.mean.size(), result.deviation.size()}) {
    if (count == 1 || count == channels) continue;
    reject("the normalisation has {} values for {} ({})", count, counted(channels, "channel"),
           result.source);
  }
  if (std::count(result.deviation.begin(), result.deviation.end(), 0.0) > 0) {
    reject("the normalisation divides by zero ({})", result.source);
  }
  return result;
}

// Rounds for an integer type that is not quantized, as quantizing does for one that is.
Array to_input(const InputTarget& target, Shape shape, std::vector<double> values) {
  const keel_tensor_info& info = target.info;
  if (is_quantized(info)) {
    tell(target, fmt::format("quantized to {} as the model says", keel_type_name(info.type)));
  } else if (is_integer(info.type)) {
    const ValueRange range = range_of(info.type);
    for (double& value : values) value = std::clamp(std::nearbyint(value), range.least, range.most);
  }
  return from_real_values(info, std::move(shape), std::move(values));
}

// Which axes of the input a picture fills. Any others have size one.
struct PixelLayout {
  size_t height_axis;
  int channels;
  bool is_channels_first;
};

PixelLayout find_layout(const InputTarget& target, const MediaOptions& options) {
  const Shape& shape = target.shape;
  const size_t rank = shape.size();
  const auto fits = [&](size_t picture_rank, int64_t channels) {
    const bool is_single = std::all_of(shape.begin(), shape.end() - picture_rank,
                                       [](int64_t size) { return size == 1; });
    return is_single && (channels == 1 || channels == 3 || channels == 4);
  };
  const std::optional<bool>& first = options.is_channels_first;
  if (is_numeric(target.info.type) && !is_complex(target.info.type)) {
    // An open size counts as 1 in the shape, which is no sign of a grey picture.
    const bool has_channels_first = !first && rank >= 3 && may_vary(target, rank - 1) &&
                                    !may_vary(target, rank - 3) && fits(3, shape[rank - 3]);
    if (rank >= 3 && !first.value_or(has_channels_first) && fits(3, shape[rank - 1])) {
      return {rank - 3, static_cast<int>(shape[rank - 1]), false};
    }
    if (rank >= 3 && first != false && fits(3, shape[rank - 3])) {
      return {rank - 2, static_cast<int>(shape[rank - 3]), true};
    }
    if (rank == 2 && shape[0] > 1) return {0, 1, false};
  }
  reject("it is a picture, but the input '{}' {} does not have the shape of one",
         printable(target.info.name), describe_tensor(target.info.type, shape));
}

std::string usual_for(const PictureConvention& convention, std::string_view flags) {
  return fmt::format("usual for {}; see {}", convention.family, flags);
}

bool follows_convention(const MediaOptions& options) {
  return !options.is_fit_chosen && options.convention && options.convention->fit != Fit::kStretch;
}

Resizing resizing_of(const MediaOptions& options) {
  Resizing resizing = options.resizing;
  if (follows_convention(options)) {
    resizing.fit = options.convention->fit;
    resizing.padding = options.convention->padding;
  }
  resizing.padding = options.padding.value_or(resizing.padding);
  return resizing;
}

std::string describe_resizing(const MediaOptions& options, int width, int height) {
  constexpr const char* kFits[] = {"stretched", "scaled and cropped", "scaled and padded"};
  constexpr const char* kFilters[] = {"bilinear", "bicubic", "nearest"};
  const Resizing resizing = resizing_of(options);
  const bool has_grey_bars = resizing.fit == Fit::kPad && resizing.padding != 0;
  std::string source = options.is_fit_chosen ? "from flags" : "assumed; see --resize";
  if (follows_convention(options)) source = usual_for(*options.convention, "--resize");
  return fmt::format("{}{}{} to {} x {}, {} ({})",
                     resizing.crop < 1 ? fmt::format("the central {} ", resizing.crop) : "",
                     kFits[static_cast<int>(resizing.fit)],
                     has_grey_bars ? fmt::format(" with {}", resizing.padding) : "", width, height,
                     kFilters[static_cast<int>(resizing.filter)], source);
}

// From 0 to 255, in the input's order.
std::vector<double> pixel_values(const Image& image, const PixelLayout& layout, bool is_bgr) {
  const size_t pixels = image.samples.size() / image.channels;
  std::vector<double> values(image.samples.size());
  for (int channel = 0; channel < image.channels; ++channel) {
    const int source = is_bgr && channel < 3 && image.channels > 1 ? 2 - channel : channel;
    for (size_t i = 0; i < pixels; ++i) {
      values[layout.is_channels_first ? channel * pixels + i : i * image.channels + channel] =
          image.samples[i * image.channels + source] * 255.0 / image.white;
    }
  }
  return values;
}

// True if an 8-bit input is meant to hold the pixels themselves. Its quantization then undoes the
// normalisation, and doing both would only add errors of rounding.
bool takes_pixels(const InputTarget& target, const MediaOptions& options,
                  const std::optional<Normalization>& normalization, int channels) {
  const keel_tensor_info& info = target.info;
  if (info.type != KEEL_UINT8 && info.type != KEEL_INT8) return false;
  if (!normalization) return true;
  if (!is_quantized(info)) return options.mean.empty() && options.deviation.empty();
  const double zero =
      (info.zero_points == nullptr ? 0 : info.zero_points[0]) - range_of(info.type).least;
  for (int channel = 0; channel < channels; ++channel) {
    for (const double pixel : {0.0, 255.0}) {
      const double stored = normalization->apply(pixel, channel) / info.scales[0] + zero;
      if (std::abs(stored - pixel) > 1.01) return false;
    }
  }
  return true;
}

}  // namespace

void PreprocessingLog::add(std::string_view input, std::string_view step) {
  const std::string line = fmt::format("input '{}': {}", input, step);
  observer_.note_once(line);
  const std::lock_guard lock(mutex_);
  steps_.insert(line);
}

std::set<std::string> PreprocessingLog::steps() const {
  const std::lock_guard lock(mutex_);
  return steps_;
}

PictureInput image_input(std::string_view bytes, const InputTarget& target,
                         const MediaOptions& options) {
  const PixelLayout layout = find_layout(target, options);
  const char* colours = layout.channels == 1 ? "grey" : options.is_bgr ? "BGR" : "RGB";
  tell(target,
       fmt::format("pictures are {}{}, channels {}", colours, layout.channels == 4 ? "A" : "",
                   layout.is_channels_first ? "first" : "last"));
  Image image = decode_image(bytes, layout.channels);
  Shape shape = target.shape;
  int64_t& height = shape[layout.height_axis];
  int64_t& width = shape[layout.height_axis + 1];
  if (height == 1 && may_vary(target, layout.height_axis) &&
      may_vary(target, layout.height_axis + 1)) {
    tell(target, "the model leaves the size open, so a picture keeps its own; see --shape");
    height = image.height;
    width = image.width;
  } else {
    tell(target, describe_resizing(options, width, height));
  }
  const Resizing resizing = resizing_of(options);
  const Placement placement =
      place(image, static_cast<int>(width), static_cast<int>(height), resizing);
  image = resize(image, static_cast<int>(width), static_cast<int>(height), resizing);
  std::vector<double> values = pixel_values(image, layout, options.is_bgr);

  auto normalization = stated_normalization(target, options, layout.channels);
  if (takes_pixels(target, options, normalization, layout.channels)) {
    const double least = range_of(target.info.type).least;
    tell(target,
         fmt::format("pixels are stored as they are{} ({})", least < 0 ? ", less 128" : "",
                     normalization ? normalization->source : "assumed; see --mean and --std"));
    for (double& value : values) value = std::nearbyint(value) + least;
    return {from_stored_values(target.info.type, shape, values), placement};
  }
  const bool is_whole = is_integer(target.info.type) && !is_quantized(target.info);
  if (const auto& usual = options.convention; !normalization && usual && !is_whole) {
    normalization = {{0}, {usual->deviation}, usual_for(*usual, "--mean and --std")};
  }
  if (!normalization) {
    normalization = {
        {is_whole ? 0 : 127.5}, {is_whole ? 1 : 127.5}, "assumed; see --mean and --std"};
  }
  tell(target, normalization->describe());
  const size_t run = layout.is_channels_first ? width * height : 1;
  for (size_t i = 0; i < values.size(); ++i) values[i] = normalization->apply(values[i], i / run);
  return {to_input(target, shape, std::move(values)), placement};
}

Array audio_input(Audio audio, const InputTarget& target, const MediaOptions& options) {
  const keel_tensor_info& info = target.info;
  Shape shape = target.shape;
  const int channels = std::max(target.metadata.channels, 1);
  const auto long_axes = std::count_if(shape.begin(), shape.end(), [](int64_t n) { return n > 1; });
  if (shape.empty() || long_axes > (channels > 1 ? 2 : 1)) {
    reject("it is sound, but the input '{}' {} is no row of samples; it may take features",
           printable(info.name), describe_tensor(info.type, shape));
  }
  if (audio.channels != channels) {
    tell(target, fmt::format("{} are mixed to {}", counted(audio.channels, "channel"), channels));
    audio = mix(audio, channels);
  }
  const int rate = options.sample_rate > 0 ? options.sample_rate : target.metadata.sample_rate;
  if (rate == 0) {
    tell(target,
         fmt::format("sound stays at {} Hz (assumed; see --sample-rate)", audio.sample_rate));
  } else if (rate != audio.sample_rate) {
    tell(target, fmt::format("sound is resampled from {} to {} Hz ({})", audio.sample_rate, rate,
                             options.sample_rate > 0 ? "from flags" : "from the model's metadata"));
    audio = resample(audio, rate);
  }
  const bool has_channel_axis =
      shape.size() > 1 && shape.back() == channels && !may_vary(target, shape.size() - 1);
  const size_t time_axis = shape.size() - (has_channel_axis ? 2 : 1);
  const size_t per_step = has_channel_axis ? channels : 1;
  if (element_count(shape) == per_step && may_vary(target, time_axis)) {
    shape[time_axis] = static_cast<int64_t>(audio.samples.size() / per_step);
  }
  std::vector<double> values(audio.samples.begin(), audio.samples.end());
  if (const size_t count = element_count(shape); values.size() != count) {
    tell(target,
         fmt::format("sound is {} {}", values.size() > count ? "cut to the first" : "padded to",
                     counted(count, "sample")));
    values.resize(count);
  }
  auto normalization = stated_normalization(target, options, channels);
  if (!normalization && is_integer(info.type) && !is_quantized(info)) {
    normalization = {{0}, {1.0 / 32768}, "16-bit samples assumed; see --mean and --std"};
  }
  if (normalization) {
    tell(target, normalization->describe());
    for (size_t i = 0; i < values.size(); ++i) values[i] = normalization->apply(values[i], i);
  }
  return to_input(target, shape, std::move(values));
}

}  // namespace keel::tools
