#include <algorithm>
#include <iostream>

#include "tests/fuzz/driver/modes.h"

#ifdef KEEL_LIBFUZZER

namespace {

const keel::fuzz::Target* chosen = nullptr;

std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

size_t deliver(const std::string& bytes, uint8_t* to, size_t room) {
  if (bytes.size() > room) return 0;
  std::ranges::copy(bytes, to);
  return bytes.size();
}

}  // namespace

extern "C" {

int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*run)(const uint8_t* data, size_t size));
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  if (chosen->mutate == nullptr) return LLVMFuzzerMutate(data, size, room);
  const size_t changed = deliver(chosen->mutate(as_text(data, size), seed), data, room);
  return changed != 0 ? changed : size;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                 size_t other_size, uint8_t* result, size_t room, unsigned seed) {
  // libFuzzer would otherwise spend half of its time here.
  if (chosen->cross == nullptr || seed % 8 != 0) return 0;
  return deliver(chosen->cross(as_text(data, size), as_text(other, other_size), seed), result,
                 room);
}
}

int keel::fuzz::run_libfuzzer(const Target& target, int argc, char** argv) {
  chosen = &target;
  return LLVMFuzzerRunDriver(&argc, &argv, [](const uint8_t* data, size_t size) {
    accepts([&] { chosen->run(as_text(data, size)); });
    return 0;
  });
}

#else

int keel::fuzz::run_libfuzzer(const Target& /*target*/, int /*argc*/, char** /*argv*/) {
  std::cerr << "This build has no libFuzzer. Use scripts/fuzz, or --seeded.\n";
  return 2;
}

#endif
