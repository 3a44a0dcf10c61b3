// The two ways to feed a target. Each returns the program's exit status.
#pragma once

#include <cstdint>
#include <string>

#include "tests/fuzz/driver/target.h"

namespace keel::fuzz {

// Runs no bytes, every file of `seeds`, and `count` mutants, the same ones each time. It needs no
// instrumentation. Each input is written to `latest` first, so a crash leaves its cause there.
int run_seeded(const Target& target, const std::string& seeds, uint32_t count,
               const std::string& latest);

// Takes libFuzzer's own arguments.
int run_libfuzzer(const Target& target, int argc, char** argv);

}  // namespace keel::fuzz
