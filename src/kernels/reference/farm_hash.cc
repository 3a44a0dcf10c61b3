#include "src/kernels/reference/farm_hash.h"

#include <bit>
#include <cstring>
#include <utility>

namespace keel::core {
namespace {

// Every constant and rotation here is fixed by the algorithm.
constexpr uint64_t kPrime0 = 0xC3A5C85C97CB3127;
constexpr uint64_t kPrime1 = 0xB492B66FBE98F273;
constexpr uint64_t kPrime2 = 0x9AE16A3B2F90404F;

template <typename Word = uint64_t>
uint64_t word_at(const std::byte* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof(word));
  return word;
}

uint64_t fold(uint64_t value) { return value ^ (value >> 47); }

uint64_t mix(uint64_t u, uint64_t v, uint64_t factor) {
  return fold((v ^ fold((u ^ v) * factor)) * factor) * factor;
}

struct Pair {
  uint64_t first = 0;
  uint64_t second = 0;
};

uint64_t hash_short(const std::byte* begin, size_t size) {
  const std::byte* const end = begin + size;
  const uint64_t factor = kPrime2 + 2 * size;
  if (size < 8) return mix(size + 8 * word_at<uint32_t>(begin), word_at<uint32_t>(end - 4), factor);
  if (size <= 16) {
    const uint64_t head = word_at(begin) + kPrime2;
    const uint64_t tail = word_at(end - 8);
    return mix(std::rotr(tail, 37) * factor + head, (std::rotr(head, 25) + tail) * factor, factor);
  }
  // Gives a partial sum, and the hash of four words.
  const auto round = [&](uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t salt) {
    const uint64_t sum = std::rotr(a + b, 43) + std::rotr(c, 30) + d;
    return Pair{sum, mix(sum, a + std::rotr(b + salt, 18) + c, factor)};
  };
  const uint64_t head = word_at(begin) * (size <= 32 ? kPrime1 : kPrime2);
  const auto [sum, hash] = round(head, word_at(begin + 8), word_at(end - 8) * factor,
                                 word_at(end - 16) * kPrime2, kPrime2);
  if (size <= 32) return hash;
  return round(word_at(begin + 16) * factor, word_at(begin + 24),
               (sum + word_at(end - 32)) * factor, (hash + word_at(end - 24)) * factor, head)
      .second;
}

// Absorbs 32 bytes.
Pair absorb_half(const std::byte* bytes, uint64_t a, uint64_t b) {
  const uint64_t start = a + word_at(bytes);
  const uint64_t middle = start + word_at(bytes + 8) + word_at(bytes + 16);
  const uint64_t last = word_at(bytes + 24);
  return {middle + last, std::rotr(b + start + last, 21) + std::rotr(middle, 44) + start};
}

struct LongState {
  // Absorbs 64 bytes.
  void absorb(const std::byte* block, uint64_t factor, uint64_t weight) {
    x = (std::rotr(x + y + v.first + word_at(block + 8), 37) * factor) ^ (w.second * weight);
    y = std::rotr(y + v.second + word_at(block + 48), 42) * factor + v.first * weight +
        word_at(block + 40);
    z = std::rotr(z + w.first, 33) * factor;
    v = absorb_half(block, v.second * factor, x + w.first);
    w = absorb_half(block + 32, z + w.second, y + word_at(block + 16));
    std::swap(x, z);
  }

  uint64_t x;
  uint64_t y;
  uint64_t z;
  Pair v;
  Pair w;
};

uint64_t hash_long(const std::byte* begin, size_t size) {
  constexpr uint64_t kSeed = 81;
  constexpr uint64_t kY = kSeed * kPrime1 + 113;
  LongState state{kSeed * kPrime2 + word_at(begin), kY, fold(kY * kPrime2 + 113) * kPrime2};
  for (size_t done = 0; done + 64 < size; done += 64) state.absorb(begin + done, kPrime1, 1);

  auto& [x, y, z, v, w] = state;
  const uint64_t factor = kPrime1 + 2 * (z & 0xFF);
  w.first += (size - 1) % 64;
  v.first += w.first;
  w.first += v.first;
  state.absorb(begin + size - 64, factor, 9);
  return mix(mix(v.first, w.first, factor) + fold(y) * kPrime0 + z,
             mix(v.second, w.second, factor) + x, factor);
}

}  // namespace

uint64_t farm_fingerprint(std::span<const std::byte> key) {
  return key.size() <= 64 ? hash_short(key.data(), key.size()) : hash_long(key.data(), key.size());
}

}  // namespace keel::core
