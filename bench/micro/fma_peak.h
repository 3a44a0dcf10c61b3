#pragma once

namespace keel::bench {

// The float operations a second of one core that does nothing but multiply-adds in registers: the
// best of several short runs.
double measure_fma_peak();

}  // namespace keel::bench
