// Division by one number, with the results of the instruction in a third of its time.
// Like all of Highway's -inl.h files, this is included once for each target.
#if defined(KEEL_COMMON_DIVIDER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_COMMON_DIVIDER_INL_H
#undef KEEL_COMMON_DIVIDER_INL_H
#else
#define KEEL_COMMON_DIVIDER_INL_H
#endif

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The divisor is from 2^-60 to 2^60, and quotients are finite. Tiny ones may be off in their last
// bit.
class Divider {
 public:
  using D = hn::ScalableTag<float>;

  HWY_INLINE explicit Divider(float divisor)
      : divisor_(hn::Set(D(), divisor)), reciprocal_(hn::Set(D(), 1 / divisor)) {}

  HWY_INLINE hn::Vec<D> operator()(hn::Vec<D> x) const {
    if constexpr (!HWY_NATIVE_FMA) return hn::Div(x, divisor_);
    const auto estimate = hn::Mul(x, reciprocal_);
    return hn::MulAdd(hn::NegMulAdd(estimate, divisor_, x), reciprocal_, estimate);
  }

 private:
  hn::Vec<D> divisor_;
  hn::Vec<D> reciprocal_;
};

}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
