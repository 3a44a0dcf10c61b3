#include "weights/weight_cache.h"

#include <gtest/gtest.h>

#include <cstring>

namespace keel::core {
namespace {

Weights filled(WeightCache& cache, int key, WeightCache::Kind kind, int& fills) {
  return cache.find_or_create(digest_of(key), kind, 100, [&](std::byte* data) {
    std::memset(data, key, 100);
    ++fills;
  });
}

TEST(WeightCache, PacksEachKeyOnceAndKeepsIt) {
  WeightCache cache;
  int fills = 0;
  const std::byte* first = filled(cache, 1, WeightCache::Kind::kPacked, fills).data();
  EXPECT_NE(filled(cache, 2, WeightCache::Kind::kPacked, fills).data(), first);
  EXPECT_EQ(filled(cache, 1, WeightCache::Kind::kPacked, fills).data(), first);
  EXPECT_EQ(fills, 2);
  EXPECT_EQ(cache.usage().bytes, 200U);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % kAlignment, 0U);
}

TEST(WeightCache, KeepsAFoldedConstantOnlyWhileItIsInUse) {
  WeightCache cache;
  int fills = 0;
  {
    const Weights held = filled(cache, 1, WeightCache::Kind::kFolded, fills);
    EXPECT_EQ(filled(cache, 1, WeightCache::Kind::kFolded, fills).data(), held.data());
    EXPECT_EQ(cache.usage().bytes, 100U);
  }
  EXPECT_EQ(fills, 1);
  EXPECT_EQ(cache.usage().bytes, 0U);
}

}  // namespace
}  // namespace keel::core
