// Fourier transforms and audio features.
//   RFFT2D            input [..., height, width], cropped or padded to the two lengths in input 1
//   AudioSpectrogram  [samples, channels] to [channels, frames, bins]
//   Mfcc              [channels, frames, bins] and a sample rate to [channels, frames,
//   coefficients]
#pragma once

#include <bit>
#include <cstdint>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

struct SpectrogramAttributes {
  int64_t window;
  int64_t stride;
  bool squared;

  int64_t fft_length() const {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window)));
  }
};

struct MfccAttributes {
  double lowest_frequency;
  double highest_frequency;
  int64_t bands;
  int64_t coefficients;
};

void define_signal_operators(OpTable& table);

}  // namespace keel::core
