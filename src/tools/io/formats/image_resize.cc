#include <algorithm>
#include <cmath>
#include <utility>

#include "src/tools/io/formats/image.h"

namespace keel::tools {
namespace {

// The part of an axis that is resized, in source pixels.
struct SourceSpan {
  double begin;
  double length;
};

// The source pixels that make one target pixel.
struct Taps {
  int first;
  std::vector<double> weights;
};

double weight_at(ResamplingFilter filter, double distance) {
  if (filter == ResamplingFilter::kBilinear) return std::max(1 - distance, 0.0);
  // Keys' cubic with a = -1/2.
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return distance < 2 ? ((-0.5 * distance + 2.5) * distance - 4) * distance + 2 : 0;
}

// The filter widens when it shrinks a picture, so that every source pixel counts.
Taps taps_around(double centre, double step, int size, ResamplingFilter filter) {
  if (filter == ResamplingFilter::kNearest)
    return {std::min(static_cast<int>(centre), size - 1), {1}};
  const double width = std::max(step, 1.0);
  const double reach = (filter == ResamplingFilter::kBicubic ? 2 : 1) * width;
  Taps taps{std::max(static_cast<int>(std::floor(centre - reach + 0.5)), 0)};
  const int end = std::min(static_cast<int>(std::floor(centre + reach + 0.5)), size);
  double sum = 0;
  for (int i = taps.first; i < end; ++i) {
    sum += taps.weights.emplace_back(weight_at(filter, std::abs(i + 0.5 - centre) / width));
  }
  // Pillow keeps 22 bits of a weight. Doing the same makes sums that land on a tie round alike.
  for (double& weight : taps.weights) weight = std::round(weight / sum * 0x1p22) * 0x1p-22;
  return taps;
}

// Resizes the rows, and writes them as columns. Doing it twice resizes both axes.
Image resize_rows_transposed(const Image& image, SourceSpan extent, int size,
                             ResamplingFilter filter) {
  const double step = extent.length / size;
  std::vector<Taps> columns;
  columns.reserve(size);
  for (int x = 0; x < size; ++x) {
    columns.push_back(taps_around(extent.begin + (x + 0.5) * step, step, image.width, filter));
  }
  Image result(image.height, size, image.channels, image.white);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < size; ++x) {
      const std::vector<double>& weights = columns[x].weights;
      for (int channel = 0; channel < image.channels; ++channel) {
        const uint16_t* source = &image.samples[image.offset(columns[x].first, y) + channel];
        double sum = 0.5;
        for (size_t i = 0; i < weights.size(); ++i) sum += weights[i] * source[i * image.channels];
        result.samples[result.offset(y, x) + channel] =
            static_cast<uint16_t>(std::clamp<double>(sum, 0, image.white));
      }
    }
  }
  return result;
}

// How one axis is resized: `source` becomes `size` pixels, after `margin` pixels of padding.
struct AxisFit {
  SourceSpan source;
  int size;
  int margin;
};

std::pair<AxisFit, AxisFit> fit_axes(const Image& image, int width, int height,
                                     const Resizing& resizing) {
  double kept_width = image.width * resizing.crop;
  double kept_height = image.height * resizing.crop;
  const double aspect = kept_width / kept_height;
  int inner_width = width;
  int inner_height = height;
  if (resizing.fit == Fit::kCrop) {
    kept_width = std::min(kept_width, kept_height * width / height);
    kept_height = std::min(kept_height, kept_width * height / width);
  } else if (resizing.fit == Fit::kPad) {
    inner_width = static_cast<int>(std::clamp<double>(std::nearbyint(height * aspect), 1, width));
    inner_height = static_cast<int>(std::clamp<double>(std::nearbyint(width / aspect), 1, height));
  }
  const auto centred = [](int original, double kept, int inner, int outer) {
    return AxisFit{{(original - kept) / 2, kept},
                   inner,
                   static_cast<int>(std::nearbyint((outer - inner) / 2.0))};
  };
  return {centred(image.width, kept_width, inner_width, width),
          centred(image.height, kept_height, inner_height, height)};
}

}  // namespace

Image resize(const Image& image, int width, int height, const Resizing& resizing) {
  const auto [across, down] = fit_axes(image, width, height, resizing);
  const Image half_done =
      resize_rows_transposed(image, across.source, across.size, resizing.filter);
  Image resized = resize_rows_transposed(half_done, down.source, down.size, resizing.filter);
  if (resizing.fit != Fit::kPad) return resized;
  Image padded(width, height, image.channels, image.white);
  std::ranges::fill(padded.samples, resizing.padding * (image.white / 255));
  for (int y = 0; y < resized.height; ++y) {
    std::copy_n(&resized.samples[resized.offset(0, y)], resized.offset(0, 1),
                &padded.samples[padded.offset(across.margin, down.margin + y)]);
  }
  return padded;
}

Placement place(const Image& image, int width, int height, const Resizing& resizing) {
  const auto [across, down] = fit_axes(image, width, height, resizing);
  const auto length = [](const AxisFit& fit, int pixels) {
    return fit.source.length * (static_cast<double>(pixels) / fit.size);
  };
  return {
      image.width,
      image.height,
      {across.source.begin - length(across, across.margin),
       down.source.begin - length(down, down.margin), length(across, width), length(down, height)}};
}

}  // namespace keel::tools
