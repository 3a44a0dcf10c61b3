#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace keel::core {

// What kernels may need of a CPU beyond the baseline of its architecture.
enum class Feature : uint8_t {
  kSse2,
  kAvx,
  kAvx2,        // With FMA and F16C.
  kAvxVnni,     // Dot products of bytes in 256-bit vectors.
  kAvx512,      // F, CD, BW, DQ and VL, as from Skylake on.
  kAvx512Vnni,  // The dot products of VNNI, with or without the rest, as from Cascade Lake on.
  kAvx512Icl,   // VNNI with VBMI, VBMI2 and GFNI, as from Ice Lake and Zen 4 on.
  kAvx512Bf16,
  kNeon,
  kNeonDot,
  kNeonFp16,
  kNeonI8mm,
  kNeonBf16,
  kSme,
};

class Features {
 public:
  constexpr Features() = default;
  constexpr Features(std::initializer_list<Feature> features) {
    for (const Feature feature : features) add(feature);
  }

  constexpr void add(Feature feature) { bits_ |= 1U << static_cast<unsigned>(feature); }
  constexpr bool has(Feature feature) const { return includes({feature}); }
  constexpr bool includes(Features needed) const { return (bits_ & needed.bits_) == needed.bits_; }

  bool operator==(const Features&) const = default;

 private:
  uint32_t bits_ = 0;
};

// The CPU that a plan is made for. Passes, placement and kernels are handed one and never ask the
// machine, so a plan for any target can be made anywhere. Code that the machine lacks is never
// run: kernels then use what it has. The defaults stand for a CPU of which nothing is known.
struct Target {
  Features features;
  // The data caches that one of the fastest cores can count on.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  // Little cores are the slowest of several kinds, and all others are big. Both 0 if not known.
  size_t big_cores = 0;
  size_t little_cores = 0;
  // Even the fastest cores issue instructions in order, as a Cortex-A53, A55 or A510 does.
  bool is_in_order = false;
  // A core gets more from memory by reading in eight places at once, as Intel's do. AMD's get less.
  bool prefers_many_streams = false;

  bool has(Feature feature) const { return features.has(feature); }
};

// This machine, under any limit on instruction sets. The first call makes that limit final.
const Target& host_target();

}  // namespace keel::core
