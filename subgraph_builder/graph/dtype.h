#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>

namespace keel::core {

// Element types, numbered as in the file and in keel_type. In memory a string element is a
// keel_string that points at text owned elsewhere, and a resource is an int32 handle.
enum class DType : uint8_t {
  kFloat32,
  kFloat16,
  kInt32,
  kUint8,
  kInt64,
  kString,
  kBool,
  kInt16,
  kComplex64,
  kInt8,
  kFloat64,
  kComplex128,
  kUint64,
  kResource,
  kVariant,
  kUint32,
  kUint16,
  kInt4,
  kBFloat16,
  kInt2,
  kUint4,
  kFloat8E4M3FN,
  kFloat8E5M2,
};

inline constexpr int kDTypeCount = static_cast<int>(DType::kFloat8E5M2) + 1;

const char* type_name(DType type);
void append(std::string& text, DType type);

constexpr size_t element_bits(DType type) {
  switch (type) {
    using enum DType;
    case kInt2: return 2;
    case kInt4:
    case kUint4: return 4;
    case kBool:
    case kInt8:
    case kUint8:
    case kFloat8E4M3FN:
    case kFloat8E5M2: return 8;
    case kFloat16:
    case kBFloat16:
    case kInt16:
    case kUint16: return 16;
    case kFloat32:
    case kInt32:
    case kUint32:
    case kResource:
    case kVariant: return 32;
    case kFloat64:
    case kInt64:
    case kUint64:
    case kComplex64: return 64;
    case kComplex128: return 128;
    case kString: return sizeof(void*) * 2 * 8;
  }
  return 0;
}

// 0 for the packed types under 8 bits.
constexpr size_t element_bytes(DType type) { return element_bits(type) / 8; }

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<DType> types) {
    for (const DType type : types) bits_ |= 1U << static_cast<unsigned>(type);
  }

  constexpr bool contains(DType type) const {
    return ((bits_ >> static_cast<unsigned>(type)) & 1) != 0;
  }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  uint32_t bits_ = 0;
};

void append(std::string& text, TypeSet types);

inline constexpr TypeSet kFloatTypes{DType::kFloat16, DType::kBFloat16, DType::kFloat32,
                                     DType::kFloat64};
inline constexpr TypeSet kSignedTypes{DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64};
inline constexpr TypeSet kUnsignedTypes{DType::kUint8, DType::kUint16, DType::kUint32,
                                        DType::kUint64};
inline constexpr TypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr TypeSet kRealTypes = kFloatTypes | kIntegerTypes;
inline constexpr TypeSet kComplexTypes{DType::kComplex64, DType::kComplex128};
inline constexpr TypeSet kQuantizedTypes{DType::kInt8, DType::kUint8, DType::kInt16};
inline constexpr TypeSet kPackedTypes{DType::kInt2, DType::kInt4, DType::kUint4};
inline constexpr TypeSet kFloat8Types{DType::kFloat8E4M3FN, DType::kFloat8E5M2};
// All that a kernel can move without looking at it: elements of whole bytes.
inline constexpr TypeSet kByteTypes = kRealTypes | kComplexTypes | kFloat8Types |
                                      TypeSet{DType::kBool, DType::kString, DType::kResource};
inline constexpr TypeSet kAllTypes = kByteTypes | kPackedTypes;

}  // namespace keel::core
