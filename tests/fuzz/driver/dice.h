#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <random>

namespace keel::fuzz {

// Random choices that are the same with every standard library, as its distributions are not.
class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  uint32_t next() { return static_cast<uint32_t>(engine_()); }
  // 0 if `count` is.
  size_t below(size_t count) { return count == 0 ? 0 : next() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

  template <typename T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  // `items` must not be empty.
  auto& element(auto& items) { return items[below(std::size(items))]; }

  // A number near `old`, a small one, or one at which arithmetic tends to go wrong.
  int64_t integer(int64_t old) {
    const auto bits = static_cast<uint64_t>(old);
    const uint64_t nudge = below(3) - 1;
    switch (below(8)) {
      case 0: return static_cast<int64_t>(bits + among<uint64_t>({1, ~uint64_t{0}}));
      case 1: return one_in(2) ? old / 2 : static_cast<int64_t>(bits * 2);
      case 2: return static_cast<int64_t>(below(70));
      case 3: return static_cast<int64_t>((uint64_t{1} << below(17)) + nudge);
      case 4: return static_cast<int64_t>((uint64_t{1} << among({30, 31, 31, 32, 62, 63})) + nudge);
      case 5: return -static_cast<int64_t>(uint64_t{1} << among({0, 0, 1, 2, 7, 15, 31}));
      default: return static_cast<int64_t>(below(5));
    }
  }

  float real(float old) {
    using Limits = std::numeric_limits<float>;
    if (one_in(2)) return old * among({-1.F, 0.5F, 2.F, 300.F, 1e-3F, 1e9F, 1e-9F});
    return among({0.F, 1.F, -1.F, 1.F / 256, 1e-30F, 1e30F, Limits::max(), Limits::min(),
                  Limits::denorm_min(), Limits::infinity(), -Limits::infinity(),
                  Limits::quiet_NaN()});
  }

 private:
  std::mt19937 engine_;
};

}  // namespace keel::fuzz
