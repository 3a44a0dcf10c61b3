// TOPK_V2. Vectors pass over the elements that cannot beat the k best so far.
#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>

#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/vector/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/vector/top_k.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/kernels/common/lanes-inl.h"

#ifndef KEEL_VECTOR_TOP_K_RANKING
#define KEEL_VECTOR_TOP_K_RANKING
namespace keel::core {
namespace {

// The k best of the elements that it is offered, in the order of their positions. A rank has the
// element's key above its inverted position, so that of equal keys the earliest is the greatest.
class Ranking {
 public:
  static int64_t room_for(int64_t k) { return 2 * k + 1; }
  static int64_t position_of(int64_t rank) { return static_cast<uint32_t>(~rank); }

  Ranking(int64_t* ranks, int64_t k) : ranks_(ranks), k_(k) {}

  // Once k have been offered, a key must exceed this one.
  int32_t threshold() const { return static_cast<int32_t>(ranks_[k_ - 1] >> 32); }

  void offer(int32_t key, int64_t position) {
    const int64_t rank = int64_t{key} << 32 | static_cast<uint32_t>(~position);
    if (k_ > kMostKeptSorted) {
      ranks_[held_++] = rank;
      if (held_ == k_ || held_ == room_for(k_)) drop_the_rest();
      return;
    }
    int64_t place = held_;
    for (; place > 0 && ranks_[place - 1] < rank; --place) ranks_[place] = ranks_[place - 1];
    ranks_[place] = rank;
    held_ = std::min(held_ + 1, k_);
  }

  void sort() {
    if (k_ <= kMostKeptSorted) return;
    drop_the_rest();
    std::sort(ranks_, ranks_ + k_, std::greater<>());
  }

 private:
  static constexpr int64_t kMostKeptSorted = 32;

  void drop_the_rest() {
    std::nth_element(ranks_, ranks_ + k_ - 1, ranks_ + held_, std::greater<>());
    held_ = k_;
  }

  int64_t* ranks_;
  int64_t k_;
  int64_t held_ = 0;
};

}  // namespace
}  // namespace keel::core
#endif

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int32_t> kKeys;

// Integers that order as the elements do. Both zeros have the key 0, and NaN is the largest.
template <typename T>
HWY_INLINE hn::Vec<decltype(kKeys)> load_keys(const T* from) {
  const auto bits = widen_lanes(kKeys, hn::LoadU(hn::Rebind<T, decltype(kKeys)>(), from));
  if constexpr (std::is_integral_v<T>) {
    return bits;
  } else {
    const auto highest = hn::Set(kKeys, std::numeric_limits<int32_t>::max());
    const auto magnitude = hn::And(bits, highest);
    const auto sign = hn::BroadcastSignBit(bits);
    return hn::IfThenElse(hn::Gt(magnitude, hn::Set(kKeys, 0x7F80'0000)), highest,
                          hn::Sub(hn::Xor(magnitude, sign), sign));
  }
}

template <typename T>
void rank_row(const std::byte* data, int64_t width, int64_t k, int64_t* ranks) {
  const auto* row = reinterpret_cast<const T*>(data);
  Ranking ranking(ranks, k);
  HWY_ALIGN int32_t keys[hn::MaxLanes(kKeys)];
  for (int64_t first = 0; first < width; first += lanes_of(kKeys)) {
    const auto vector = load_keys(row + first);
    auto promising = hn::FirstN(kKeys, std::min(width - first, lanes_of(kKeys)));
    if (first >= k) {
      promising = hn::And(promising, hn::Gt(vector, hn::Set(kKeys, ranking.threshold())));
      if (hn::AllFalse(kKeys, promising)) continue;
    }
    hn::Store(vector, kKeys, keys);
    uint8_t bits[8] = {};
    hn::StoreMaskBits(kKeys, promising, bits);
    for (uint32_t lanes = bits[0] | bits[1] << 8; lanes != 0; lanes &= lanes - 1) {
      const auto lane = static_cast<int64_t>(hwy::Num0BitsBelowLS1Bit_Nonzero32(lanes));
      ranking.offer(keys[lane], first + lane);
    }
  }
  ranking.sort();
}

decltype(&rank_row<float>) find_ranker(DType type) {
  switch (type) {
    case DType::kFloat32: return rank_row<float>;
    case DType::kInt8: return rank_row<int8_t>;
    case DType::kUint8: return rank_row<uint8_t>;
    case DType::kInt16: return rank_row<int16_t>;
    case DType::kInt32: return rank_row<int32_t>;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {
namespace {

HWY_EXPORT(find_ranker);

Kernel top_k(const KernelRequest& node) {
  const Value& input = node.input(0);
  const auto rank_row = HWY_DYNAMIC_DISPATCH(find_ranker)(input.type);
  const int64_t width = input.shape.back();
  const int64_t k = node.output().shape.back();
  if (rank_row == nullptr || k == 0 || node.output(1).type != DType::kInt32) return {};
  const auto bytes = static_cast<int64_t>(element_bytes(input.type));
  ScratchLayout scratch;
  const auto rank_array = scratch.add<int64_t>(Ranking::room_for(k), node.threads.size());
  const auto run = [=, rows = input.elements() / width](const KernelCall& call) {
    call.threads.parallel_for(
        rows, 4 * width + 256 * k, [&](int64_t begin, int64_t end, size_t thread) {
          int64_t* const ranks = rank_array.in(call, thread);
          for (int64_t row = begin; row < end; ++row) {
            const std::byte* values = call.input(0) + row * width * bytes;
            rank_row(values, width, k, ranks);
            for (int64_t i = 0; i < k; ++i) {
              const int64_t position = Ranking::position_of(ranks[i]);
              std::memcpy(call.output(0) + (row * k + i) * bytes, values + position * bytes, bytes);
              call.output<int32_t>(1)[row * k + i] = static_cast<int32_t>(position);
            }
          }
        });
  };
  return {.run = run, .scratch_bytes = scratch.bytes()};
}

}  // namespace

void add_simd_top_k_kernels(KernelRegistry& registry) { registry.add_simd({Op::TOPK_V2}, top_k); }

}  // namespace keel::core
#endif
