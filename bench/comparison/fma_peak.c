// A loop of independent multiply-adds on the widest vectors of the machine that compiles it.
#if defined(__AVX512F__)
enum { kLanes = 16, kChains = 24 };
#elif defined(__AVX__)
enum { kLanes = 8, kChains = 12 };
#elif defined(__aarch64__)
enum { kLanes = 4, kChains = 24 };
#else
enum { kLanes = 4, kChains = 12 };
#endif

typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));

// Returns how many floating-point operations it did.
double multiply_add(long steps) {
  volatile float unknown = 0.5F;
  Vector factor = {0};
  factor += unknown;
  Vector sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = factor * unknown;
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (int i = 0; i < kChains; ++i) sums[i] = sums[i] * factor + factor;
  }
  volatile Vector sink;
  for (int i = 0; i < kChains; ++i) sink = sums[i];
  (void)sink;
  return 2.0 * kLanes * kChains * (double)steps;
}
