// What each instruction set provides to the JIT.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/jit/instruction_set.h"
#include "src/jit/listing.h"

namespace keel::core {

// On Windows the caller then passes the arguments as the code expects them, and saves the registers
// that Windows's own convention wants kept.
#if defined(_WIN32) && defined(__x86_64__)
#define KEEL_GENERATED_CONVENTION __attribute__((sysv_abi))
#else
#define KEEL_GENERATED_CONVENTION
#endif

// Computes `count` elements, a multiple of the lanes, and does so `repeats` times. Between two of
// those it adds each of `strides` to its pointer in `operands`; one repeat changes no pointer.
// False means that an argument was beyond the range of its formula, and that the interpreter must
// do all the work again.
using GeneratedFunction = bool(KEEL_GENERATED_CONVENTION*)(void* const* operands,
                                                           const uint32_t* constants, size_t count,
                                                           size_t repeats, const int64_t* strides);

// It can be copied to any address that is aligned to a cache line.
struct MachineCode {
  std::vector<uint8_t> bytes;  // Empty if the assembler refused an instruction.
  size_t entry = 0;            // Where the GeneratedFunction starts.
};

// For the instruction sets of the architecture that Keel was built for.
MachineCode assemble(const Trace& trace, InstructionSet instruction_set);

}  // namespace keel::core
