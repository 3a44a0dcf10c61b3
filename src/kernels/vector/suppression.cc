// Non-maximum suppression that compares a box with a vector of the chosen ones at a time.
#include "src/kernels/common/suppression.h"

#include "src/kernels/vector/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/vector/suppression.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/kernels/common/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;

// As std::min and std::max treat NaN.
HWY_INLINE Floats lesser(Floats a, Floats b) { return hn::IfThenElse(hn::Lt(b, a), b, a); }
HWY_INLINE Floats greater(Floats a, Floats b) { return hn::IfThenElse(hn::Lt(a, b), b, a); }

HWY_INLINE Floats area(Floats top, Floats left, Floats bottom, Floats right) {
  const Floats zero = hn::Zero(kFloats);
  return hn::Mul(greater(hn::Sub(bottom, top), zero), greater(hn::Sub(right, left), zero));
}

void measure_overlaps(const Box& box, const CornerArrays& others, int64_t begin, int64_t end,
                      float* overlaps) {
  const Floats zero = hn::Zero(kFloats);
  const Floats a[] = {hn::Set(kFloats, box[0]), hn::Set(kFloats, box[1]), hn::Set(kFloats, box[2]),
                      hn::Set(kFloats, box[3])};
  const Floats own_area = area(a[0], a[1], a[2], a[3]);
  for (int64_t i = begin; i < end; i += lanes_of(kFloats)) {
    const Floats b[] = {hn::LoadU(kFloats, others[0] + i), hn::LoadU(kFloats, others[1] + i),
                        hn::LoadU(kFloats, others[2] + i), hn::LoadU(kFloats, others[3] + i)};
    const Floats other_area = area(b[0], b[1], b[2], b[3]);
    const Floats shared =
        area(greater(a[0], b[0]), greater(a[1], b[1]), lesser(a[2], b[2]), lesser(a[3], b[3]));
    const Floats overlap = hn::Div(shared, hn::Sub(hn::Add(own_area, other_area), shared));
    const auto is_empty = hn::Or(hn::Le(own_area, zero), hn::Le(other_area, zero));
    hn::StoreU(hn::IfThenZeroElse(is_empty, overlap), kFloats, overlaps + i);
  }
}

size_t list_candidates(std::span<const float> scores, float floor, BoxCandidate* candidates) {
  size_t count = 0;
  for_each_lanes(kFloats, std::ssize(scores), [&](int64_t first, int64_t n) KEEL_LANES_BODY {
    const auto passes = hn::Gt(hn::LoadU(kFloats, scores.data() + first), hn::Set(kFloats, floor));
    if (hn::AllFalse(kFloats, passes)) return;
    for (auto i = static_cast<int32_t>(first); i < first + n; ++i) {
      candidates[count] = {scores[i], i};
      count += scores[i] > floor ? 1 : 0;
    }
  });
  return count;
}

Kernel suppression(const KernelRequest& node) {
  return suppression_kernel(node, list_candidates, measure_overlaps);
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {

HWY_EXPORT(suppression);

void add_simd_suppression_kernels(KernelRegistry& registry) {
  registry.add_simd(
      {Op::NON_MAX_SUPPRESSION_V4, Op::NON_MAX_SUPPRESSION_V5},
      [](const KernelRequest& node) { return HWY_DYNAMIC_DISPATCH(suppression)(node); });
}

}  // namespace keel::core
#endif
