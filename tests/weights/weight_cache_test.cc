#include "weights/weight_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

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

TEST(WeightCache, KeepsManyLargeEntriesApartAndPaddedEvenAfterItIsGone) {
  std::vector<Weights> entries;
  {
    WeightCache cache;
    for (int key = 1; key <= 40; ++key) {
      const size_t bytes = 700'001 + key;
      entries.push_back(cache.find_or_create(digest_of(key), WeightCache::Kind::kPacked, bytes,
                                             [&](std::byte* to) { std::memset(to, key, bytes); }));
    }
  }
  int key = 0;
  for (const Weights& entry : entries) {
    const std::span padded(entry.as<uint8_t>(), entry.bytes + kTailPadding);
    EXPECT_EQ(std::ranges::count(padded, ++key), static_cast<int64_t>(entry.bytes));
    EXPECT_EQ(std::ranges::count(padded.last(kTailPadding), 0), int64_t{kTailPadding});
    EXPECT_EQ(reinterpret_cast<uintptr_t>(entry.data()) % kAlignment, 0U);
  }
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
