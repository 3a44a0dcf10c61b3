#include "src/kernels/reference/real_codec.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "src/kernels/type_dispatch.h"

namespace keel::core {
namespace {

template <typename T>
double load(const std::byte* data, int64_t index) {
  using Number = std::conditional_t<std::is_class_v<T>, float, double>;
  return static_cast<Number>(reinterpret_cast<const T*>(data)[index]);
}

// The first element of a byte is in its lowest bits.
template <int kBits, typename Byte>
double load_packed(const std::byte* data, int64_t index) {
  const auto bit = static_cast<uint64_t>(index) * kBits;
  const auto on_top = static_cast<Byte>(data[bit / 8] << (8 - kBits - bit % 8));
  return on_top >> (8 - kBits);
}

double load_e5m2(const std::byte* data, int64_t index) {
  const auto upper_half = static_cast<uint16_t>(std::to_integer<int>(data[index]) << 8);
  return static_cast<float>(std::bit_cast<Float16>(upper_half));
}

double load_e4m3(const std::byte* data, int64_t index) {
  const int bits = std::to_integer<int>(data[index]);
  if ((bits & 0x7F) == 0x7F) return std::numeric_limits<double>::quiet_NaN();
  // In a half, the same exponent and fraction stand for a number 256 times smaller.
  const auto half = static_cast<uint16_t>(((bits & 0x80) << 8) | ((bits & 0x7F) << 7));
  return static_cast<float>(std::bit_cast<Float16>(half)) * 256.0;
}

template <double (*kLoad)(const std::byte*, int64_t)>
void widen(const std::byte* data, int64_t first, int64_t count, int64_t stride, double* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = kLoad(data, first + i * stride);
}

auto widener_of(DType type) {
  switch (type) {
    case DType::kInt2: return &widen<load_packed<2, int8_t>>;
    case DType::kInt4: return &widen<load_packed<4, int8_t>>;
    case DType::kUint4: return &widen<load_packed<4, uint8_t>>;
    case DType::kFloat8E4M3FN: return &widen<load_e4m3>;
    case DType::kFloat8E5M2: return &widen<load_e5m2>;
    default:
      return visit_type<float, double, Float16, BFloat16, int8_t, uint8_t, int16_t, int32_t,
                        int64_t>(type, []<typename T>() { return &widen<load<T>>; });
  }
}

}  // namespace

RealReader::RealReader(const Value& value, Unit unit)
    : widen_(widener_of(value.type)), unit_(unit) {
  if (!value.is_quantized() || kFloatTypes.contains(value.type)) return;
  quantization_ = value.quantization;
  switch (quantization_->kind) {
    case Quantization::Kind::kPerTensor: run_ = value.elements(); break;
    case Quantization::Kind::kPerChannel:
      run_ = inner_size(value.shape, quantization_->axis);
      break;
    case Quantization::Kind::kBlockwise: run_ = quantization_->block_size; break;
  }
}

void RealReader::read(const std::byte* data, int64_t first, int64_t count, double* out,
                      int64_t stride) const {
  widen_(data, first, count, stride, out);
  if (quantization_ == nullptr) return;
  for (int64_t i = 0; i < count;) {
    const int64_t index = first + i * stride;
    const size_t group = static_cast<size_t>(index / run_) % quantization_->scales.size();
    const double zero_point = quantization_->zero_points[group];
    const double scale = unit_ == Unit::kReal ? quantization_->scales[group] : 1;
    const int64_t end = std::min(count, i + 1 + (run_ - 1 - index % run_) / stride);
    for (; i < end; ++i) out[i] = (out[i] - zero_point) * scale;
  }
}

RealWriter::RealWriter(const Value& value, Clamp activation)
    : type_(value.type), activation_(activation) {
  if (!kFloatTypes.contains(type_)) requantize_ = Requantizer::of(value, activation);
}

void RealWriter::write(const double* steps, int64_t count, std::byte* data, int64_t first) const {
  visit_type<float, int8_t, uint8_t, int16_t, int32_t, double, Float16, BFloat16>(
      type_, [&]<typename T>() {
        T* out = reinterpret_cast<T*>(data) + first;
        for (int64_t i = 0; i < count; ++i) {
          if constexpr (std::is_integral_v<T>) {
            out[i] = static_cast<T>(requantize_(steps[i]));
          } else {
            using Number = std::conditional_t<std::is_class_v<T>, float, T>;
            const double clamped = std::clamp<double>(steps[i], activation_.min, activation_.max);
            out[i] = static_cast<T>(static_cast<Number>(clamped));
          }
        }
      });
}

float step_of(const Value& value) { return kFloatTypes.contains(value.type) ? 1 : value.scale(); }

Value as_hybrid_weights(const Value& weights) {
  Value result = weights;
  if (weights.type == DType::kUint8 && weights.is_per_tensor() && weights.zero_point() == 0) {
    result.type = DType::kInt8;
  }
  return result;
}

}  // namespace keel::core
