// What Keel refuses. Each is far above real use; docs/limits.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace keel::core {

inline constexpr size_t kMaxOperators = size_t{1} << 22;  // In a file, composites expanded.
inline constexpr size_t kMaxTensors = size_t{1} << 23;
inline constexpr size_t kMaxOperands = size_t{1} << 25;  // Of all operators together.
inline constexpr size_t kMaxRank = 32;
inline constexpr size_t kMaxSubgraphNesting = 64;
// It also bounds the product of the non-zero dimensions of an empty tensor, so that no product of a
// tensor's dimensions can overflow.
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 36;
// What reading a file may walk and copy: this many bytes, and this many times its size.
inline constexpr uint64_t kBaseReadBytes = uint64_t{64} << 20;
inline constexpr uint64_t kMaxReadGrowth = 32;

}  // namespace keel::core
