// The most that this machine can do, as measured.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

namespace keel::cli {

struct Roofline {
  std::string cpu;
  std::string instruction_set;
  // For all threads together. A multiply-add counts as two operations.
  double peak_gflops = 0;
  double peak_int8_gops = 0;
  // Of reading a block of `working_set_bytes` again and again.
  double bandwidth_gbps = 0;
  size_t working_set_bytes = 0;

  double compute_ms(double flops, bool is_integer) const {
    return flops / (is_integer ? peak_int8_gops : peak_gflops) * 1e-6;
  }
  double memory_ms(double bytes) const { return bytes / bandwidth_gbps * 1e-6; }
  // The least time in which the machine could do this work.
  double least_ms(double flops, double bytes, bool is_integer) const {
    return std::max(compute_ms(flops, is_integer), memory_ms(bytes));
  }
};

// `model_bytes` is what a run touches, which decides the level of cache that serves it.
Roofline measure_roofline(int threads, size_t model_bytes);

}  // namespace keel::cli
