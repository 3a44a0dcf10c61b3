#include "subgraph_builder/graph/narrow_float.h"

#include <gtest/gtest.h>

#include <cmath>

namespace keel::core {
namespace {

TEST(NarrowFloat, WidensEveryFloat16AsHighwayDoes) {
  for (uint32_t each = 0; each <= UINT16_MAX; ++each) {
    const auto bits = static_cast<uint16_t>(each);
    const float expected = hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(bits));
    const float wide = widen_float16(bits);
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(wide) : wide == expected) << each;
    ASSERT_EQ(std::signbit(wide), each >= 0x8000) << each;
  }
}

}  // namespace
}  // namespace keel::core
