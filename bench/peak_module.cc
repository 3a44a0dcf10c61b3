// The profiler's loops of multiply-adds and of reads, for the benchmarks to load.
#include "keel/keel.h"
#include "src/tools/report/peak/peak_loops.h"

extern "C" KEEL_API double multiply_add(size_t turns) {
  return keel::tools::multiply_add_floats(turns);
}

extern "C" KEEL_API double read_words(const uint32_t* words, size_t count) {
  return keel::tools::read_words(words, count);
}
