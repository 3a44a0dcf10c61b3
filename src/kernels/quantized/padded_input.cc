#include "src/kernels/quantized/padded_input.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "src/kernels/quantized/arm/signed_quantization.h"
#include "src/kernels/quantized/dynamic_quantization.h"

namespace keel::core::quantized {
namespace {

// A large image is cut into so many parts for the threads.
constexpr int64_t kImageParts = 16;

int64_t padded_size(const WindowGeometry& axis) {
  return axis.pad_before + axis.input + axis.pad_after;
}

// A pointwise convolution sees only a list of pixels. Bytes are then one long line. Floats become
// images of one pixel, so that each gets the finest encoding.
ConvGeometry list_pixels(ConvGeometry g, bool are_floats) {
  if (!is_pointwise(g)) return g;
  const int64_t pixels = g.batch * g.height.input * g.width.input;
  g.batch = are_floats ? pixels : 1;
  g.height.input = g.height.output = 1;
  g.width.input = g.width.output = are_floats ? 1 : pixels;
  return g;
}

void quantize_either(const float* values, int64_t count, Encoding encoding, uint8_t* out) {
  if constexpr (arm::kHasSignedQuantization) {
    if (encoding.flip != 0) return arm::quantize_signed(values, count, encoding, out);
  }
  quantize(values, count, encoding, out);
}

}  // namespace

ConvGeometry along_lines(ConvGeometry g) {
  if (g.width.input == 1 && g.width.taps == 1 && !g.width.is_padded()) std::swap(g.height, g.width);
  return g;
}

bool PaddedInput::accepts(const ConvGeometry& g) {
  const auto is_modest = [](const WindowGeometry& axis) {
    const int64_t limit = 2 * (axis.input + axis.taps);
    return axis.pad_before <= limit && axis.pad_after <= limit;
  };
  return is_modest(g.height) && is_modest(g.width);
}

PaddedInput::PaddedInput(const Value& input, const ConvGeometry& geometry, ScratchLayout& scratch)
    : geometry_(list_pixels(along_lines(geometry), input.type == DType::kFloat32)),
      type_(input.type),
      encoding_(Encoding::of(input).value_or(Encoding{})),
      pixel_bytes_(geometry.input_channels * (type_ == DType::kInt16 ? 2 : 1)),
      line_bytes_(checked_mul(padded_size(geometry_.width), pixel_bytes_)),
      image_bytes_(checked_mul(padded_size(geometry_.height), line_bytes_)),
      is_copied_(type_ == DType::kFloat32 || geometry.height.is_padded() ||
                 geometry.width.is_padded()) {
  find_segments();
  if (is_copied_) {
    copies_ = scratch.add<uint8_t>(checked_mul(geometry_.batch, image_bytes_) + kTailPadding);
  }
  if (type_ == DType::kFloat32) encodings_ = scratch.add<Encoding>(geometry_.batch);
}

void PaddedInput::prefer_int8() {
  if (arm::kHasSignedQuantization && type_ == DType::kFloat32) encoding_.flip = 128;
}

void PaddedInput::find_segments() {
  const WindowGeometry& height = geometry_.height;
  const WindowGeometry& width = geometry_.width;
  const int64_t pixel = geometry_.input_channels;
  const int64_t line = padded_size(width) * pixel;
  const bool joins_taps = width.dilation == 1 && geometry_.groups == 1;
  segment_length_ = joins_taps ? width.taps * pixel : pixel / geometry_.groups;
  for (int64_t y = 0; y < height.taps; ++y) {
    for (int64_t x = 0; x < (joins_taps ? 1 : width.taps); ++x) {
      segments_.push_back(y * height.dilation * line + x * width.dilation * pixel);
    }
  }
  if (joins_taps && height.dilation == 1 && segment_length_ == line) {
    segment_length_ *= height.taps;
    segments_.resize(1);
  }
}

// `threads` may be null.
Encoding PaddedInput::measure(const std::byte* image, ThreadPool* threads) const {
  const auto* values = reinterpret_cast<const float*>(image);
  const int64_t size = geometry_.height.input * geometry_.width.input * geometry_.input_channels;
  Bounds all;
  if (threads == nullptr) {
    all = Bounds::of(values, size);
  } else {
    std::array<Bounds, kImageParts> parts{};
    threads->parallel_for(kImageParts, size / 4, [&](int64_t begin, int64_t end, size_t) {
      const int64_t first = size * begin / kImageParts;
      parts[begin] = Bounds::of(values + first, size * end / kImageParts - first);
    });
    for (const Bounds part : parts) all = all | part;
  }
  Encoding encoding = all.encoding();
  encoding.flip = encoding_.flip;
  return encoding;
}

// Writes pixels [begin, end) of an image, each with the padding that precedes it.
void PaddedInput::copy_pixels(const std::byte* input, Encoding encoding, int64_t begin, int64_t end,
                              uint8_t* image) const {
  const int64_t width = geometry_.width.input;
  const int64_t line = begin == 0 ? 0 : begin / width;
  const int64_t gap = line_bytes_ - width * pixel_bytes_;
  int64_t x = begin - line * width;
  int64_t at = (line + geometry_.height.pad_before) * line_bytes_ +
               (x + geometry_.width.pad_before) * pixel_bytes_;
  int64_t written = begin == 0 ? 0 : at - (x == 0 ? gap : 0);
  for (int64_t pixel = begin; pixel < end; x = 0, at = written + gap) {
    const int64_t count = std::min(end - pixel, width - x);
    std::fill(image + written, image + at, encoding.zero());
    if (type_ == DType::kFloat32) {
      quantize_either(reinterpret_cast<const float*>(input) + pixel * pixel_bytes_,
                      count * pixel_bytes_, encoding, image + at);
    } else {
      std::memcpy(image + at, input + pixel * pixel_bytes_, count * pixel_bytes_);
    }
    written = at + count * pixel_bytes_;
    pixel += count;
  }
  if (end == geometry_.height.input * width) {
    std::fill(image + written, image + image_bytes_, encoding.zero());
  }
}

gemm::Lhs PaddedInput::as_lhs(const void* images) const {
  const ConvGeometry& g = geometry_;
  const int64_t line = padded_size(g.width) * g.input_channels;
  return {.data = images,
          .stride = g.width.stride * g.input_channels,
          .k = segment_length_,
          .line_rows = g.width.output,
          .line_stride = g.height.stride * line,
          .segments = segments_,
          .image_lines = g.height.output,
          .image_stride = padded_size(g.height) * line,
          .encodings = &encoding_};
}

bool PaddedInput::quantize_as_rows(const KernelCall& call) const {
  const int64_t rows = geometry_.batch;
  const int64_t length = pixel_bytes_;
  if (type_ != DType::kFloat32 || image_bytes_ != length) return false;
  auto quantize_some = quantize_rows;
  int64_t unit = kRowsAtOnce;
  if constexpr (arm::kHasSignedQuantization) {
    if (encoding_.flip != 0) {
      if (rows < arm::kRowsAtOnce || length < arm::kShortestRow) return false;
      quantize_some = arm::quantize_signed_rows;
      unit = arm::kRowsAtOnce;
    }
  }
  const auto quantize_units = [&](int64_t begin, int64_t end, size_t /*thread*/) {
    const int64_t first = begin * unit;
    quantize_some(call.input<float>(0) + first * length, std::min(end * unit, rows) - first, length,
                  encodings_.in(call) + first, copies_.in(call) + first * length);
  };
  call.threads.parallel_for(ceil_div(rows, unit), unit * length * int64_t{sizeof(float)},
                            quantize_units);
  return true;
}

void PaddedInput::copy_images(const KernelCall& call) const {
  const std::byte* input = call.input(0);
  const bool is_float = type_ == DType::kFloat32;
  const int64_t pixels = geometry_.height.input * geometry_.width.input;
  const int64_t input_bytes = pixels * geometry_.input_channels * element_bytes(type_);
  uint8_t* copies = copies_.in(call);
  Encoding* encodings = is_float ? encodings_.in(call) : nullptr;
  const auto copy = [&](int64_t image, int64_t begin, int64_t end) {
    copy_pixels(input + image * input_bytes, is_float ? encodings[image] : encoding_, begin, end,
                copies + image * image_bytes_);
  };
  if (call.threads.is_worth_threads(input_bytes)) {
    for (int64_t image = 0; image < geometry_.batch; ++image) {
      if (is_float) encodings[image] = measure(input + image * input_bytes, &call.threads);
      call.threads.parallel_for(
          pixels, input_bytes / pixels,
          [&](int64_t begin, int64_t end, size_t) { copy(image, begin, end); });
    }
  } else {
    call.threads.parallel_for(
        geometry_.batch, input_bytes, [&](int64_t begin, int64_t end, size_t) {
          for (int64_t image = begin; image < end; ++image) {
            if (is_float) encodings[image] = measure(input + image * input_bytes, nullptr);
            copy(image, 0, pixels);
          }
        });
  }
}

gemm::Lhs PaddedInput::prepare(const KernelCall& call) const {
  if (!is_copied_) return as_lhs(call.input(0));
  if (!quantize_as_rows(call)) copy_images(call);
  gemm::Lhs lhs = as_lhs(copies_.in(call));
  if (type_ == DType::kFloat32) lhs.encodings = encodings_.in(call);
  return lhs;
}

}  // namespace keel::core::quantized
