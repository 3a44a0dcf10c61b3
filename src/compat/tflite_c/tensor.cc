#include "src/compat/tflite_c/tensor.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <new>
#include <utility>

#include "src/compat/tflite_c/reporter.h"

namespace keel::tflite {
namespace {

constexpr size_t kAlignment = 64;  // Callers may rely on what TensorFlow Lite gives.
constexpr size_t kMostBits = SIZE_MAX / 2;

template <typename T>
T* allocate_zeros(size_t extra_bytes = 0) {
  void* memory = std::calloc(1, sizeof(T) + extra_bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<T*>(memory);
}

void set_quantization(TfLiteTensor& tensor, const keel_tensor_info& declared) {
  const size_t count = declared.scale_count;
  if (count == 0 || declared.block_size != 0) return;
  std::vector<int> zero_points(count);
  if (declared.zero_points != nullptr) std::copy_n(declared.zero_points, count, zero_points.data());
  if (count == 1) tensor.params = {declared.scales[0], zero_points[0]};
  auto* affine = allocate_zeros<TfLiteAffineQuantization>();
  tensor.quantization = {kTfLiteAffineQuantization, affine};
  affine->quantized_dimension = declared.quantized_axis;
  affine->zero_point = make_int_array(zero_points).release();
  affine->scale = allocate_zeros<TfLiteFloatArray>(count * sizeof(float));
  affine->scale->size = static_cast<int>(count);
  std::copy_n(declared.scales, count, affine->scale->data);
}

bool can_copy(const TfLiteTensor* tensor, const void* data, size_t bytes) {
  return tensor != nullptr && tensor->data.data != nullptr && bytes == tensor->bytes &&
         (data != nullptr || bytes == 0);
}

bool is_from_malloc(const TfLiteTensor* tensor) {
  return tensor->allocation_type == kTfLiteDynamic ||
         tensor->allocation_type == kTfLitePersistentRo;
}

}  // namespace

size_t dense_bytes(keel_type type, std::span<const int> shape) {
  size_t bits = keel_type_bits(type);
  for (const int size : shape) {
    require(size >= 0 && (size == 0 || bits <= kMostBits / size),
            "a tensor's size is negative or too large");
    bits *= static_cast<size_t>(size);
  }
  return (bits + CHAR_BIT - 1) / CHAR_BIT;
}

Tensor::Tensor(const keel_tensor_info& declared) : Tensor() {
  type = to_tflite_type(declared.type);
  name = declared.name;
  is_variable = declared.is_variable;
  allocation_type = is_variable ? kTfLiteArenaRwPersistent : kTfLiteArenaRw;
  if (type == kTfLiteString) allocation_type = kTfLiteDynamic;
  reshape({declared.shape, declared.rank});
  const int32_t* signature = declared.shape_signature;
  dims_signature = make_int_array({signature, signature != nullptr ? declared.rank : 0}).release();
  set_quantization(*this, declared);
}

Tensor::Tensor(Tensor&& other) noexcept
    : TfLiteTensor(std::exchange(static_cast<TfLiteTensor&>(other), TfLiteTensor{})) {}

Tensor::~Tensor() {
  release_data();
  std::free(dims);
  std::free(const_cast<TfLiteIntArray*>(dims_signature));
  if (auto* affine = static_cast<TfLiteAffineQuantization*>(quantization.params)) {
    std::free(affine->scale);
    std::free(affine->zero_point);
    std::free(affine);
  }
}

void Tensor::reshape(IntArray shape) {
  if (type != kTfLiteString) {
    const size_t needed = dense_bytes(to_keel_type(type), values_of(shape.get()));
    if (needed != bytes) release_data();
    bytes = needed;
  }
  std::free(std::exchange(dims, shape.release()));
}

void Tensor::reshape(std::span<const int64_t> shape) {
  if (dims == nullptr || !std::ranges::equal(values_of(dims), shape)) reshape(make_dims(shape));
}

void Tensor::allocate() {
  if (data.data != nullptr) return;
  if (bytes > kMostBits / CHAR_BIT) throw std::bad_alloc();
  const size_t capacity = (bytes + KEEL_BUFFER_PADDING + kAlignment - 1) / kAlignment * kAlignment;
  data.data = operator new(capacity, std::align_val_t{kAlignment});
  std::memset(data.data, 0, capacity);
}

void Tensor::release_data() {
  if (allocation_type != kTfLiteMmapRo && allocation_type != kTfLiteCustom)
    operator delete(data.data, std::align_val_t{kAlignment});
  data.data = nullptr;
}

void Tensor::assign(const keel_tensor& value) {
  type = to_tflite_type(value.type);
  reshape(shape_of(value));
  const bool has_data = value.data != nullptr || value.bytes == 0;
  if (!has_data && type == kTfLiteString) return;
  const size_t needed = stored_bytes(value);
  if (needed != bytes) release_data();
  bytes = needed;
  allocate();
  if (has_data) store(value, data.data);
}

void Tensor::borrow(const keel_tensor& value, TfLiteAllocationType kind) {
  if (value.type == KEEL_STRING) {  // Keel holds them in another form.
    allocation_type = kTfLiteDynamic;
    assign(value);
    return;
  }
  release_data();
  type = to_tflite_type(value.type);
  reshape(shape_of(value));
  allocation_type = kind;
  bytes = value.bytes;
  data.data = const_cast<void*>(value.data);
}

}  // namespace keel::tflite

using keel::tflite::Tensor;
using keel::tflite::values_of;

const char* TfLiteTensorName(const TfLiteTensor* tensor) { return tensor->name; }

TfLiteType TfLiteTensorType(const TfLiteTensor* tensor) { return tensor->type; }

int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor) {
  return tensor->dims != nullptr ? tensor->dims->size : -1;
}

int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis) {
  return axis >= 0 && axis < TfLiteTensorNumDims(tensor) ? tensor->dims->data[axis] : -1;
}

size_t TfLiteTensorByteSize(const TfLiteTensor* tensor) { return tensor->bytes; }

void* TfLiteTensorData(const TfLiteTensor* tensor) { return tensor->data.data; }

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor) {
  return tensor->params;
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* data, size_t bytes) {
  if (!keel::tflite::can_copy(tensor, data, bytes) || tensor->allocation_type == kTfLiteMmapRo) {
    return kTfLiteError;
  }
  if (bytes != 0) std::memmove(tensor->data.data, data, bytes);
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* data, size_t bytes) {
  if (!keel::tflite::can_copy(tensor, data, bytes)) return kTfLiteError;
  if (bytes != 0) std::memmove(data, tensor->data.data, bytes);
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorRealloc(size_t bytes, TfLiteTensor* tensor) {
  if (tensor == nullptr) return kTfLiteError;
  if (!keel::tflite::is_from_malloc(tensor)) return kTfLiteOk;
  return keel::tflite::Reporter().guard([&] {
    Tensor room;
    room.bytes = bytes;
    room.allocate();
    if (tensor->data.data != nullptr) {
      std::memcpy(room.data.data, tensor->data.data, std::min(bytes, tensor->bytes));
    }
    std::swap(tensor->data.data, room.data.data);
    tensor->bytes = bytes;
  });
}

void TfLiteTensorDataFree(TfLiteTensor* tensor) {
  if (tensor != nullptr && keel::tflite::is_from_malloc(tensor))
    Tensor::from(tensor).release_data();
}

TfLiteIntArray* TfLiteIntArrayCreate(int size) {
  if (size < 0) return nullptr;
  auto* array = static_cast<TfLiteIntArray*>(std::calloc(size_t{1} + size, sizeof(int)));
  if (array != nullptr) array->size = size;
  return array;
}

TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* array) {
  TfLiteIntArray* copy = array != nullptr ? TfLiteIntArrayCreate(array->size) : nullptr;
  if (copy != nullptr) std::ranges::copy(values_of(array), copy->data);
  return copy;
}

int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b) {
  return (a == nullptr) == (b == nullptr) && std::ranges::equal(values_of(a), values_of(b));
}

void TfLiteIntArrayFree(TfLiteIntArray* array) { std::free(array); }
