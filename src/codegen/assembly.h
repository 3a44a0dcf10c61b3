// What the back ends share of AsmJit.
#pragma once

#include <asmjit/core.h>

#include <cstdint>
#include <span>

#include "src/codegen/back_end.h"

namespace keel::core {

// The code of one kernel while it is written: its literals, and then its instructions.
class Assembly : private asmjit::ErrorHandler {
 public:
  Assembly(asmjit::BaseAssembler& assembler, std::span<const uint32_t> literals) {
    failed_ = holder_.init(asmjit::Environment::host()) != asmjit::kErrorOk;
    holder_.setErrorHandler(this);
    failed_ |= holder_.attach(&assembler) != asmjit::kErrorOk;
    literals_ = assembler.newLabel();
    assembler.bind(literals_);
    assembler.embed(literals.data(), literals.size_bytes());
    // The entry is never at the start of a page: sanitizers read the bytes before a function.
    assembler.embedUInt32(0);
    assembler.align(asmjit::AlignMode::kZero, 64);
    entry_ = assembler.offset();
  }

  const asmjit::Label& literals() const { return literals_; }

  MachineCode finish() {
    if (failed_ || holder_.hasUnresolvedLinks()) return {};
    const asmjit::CodeBuffer& buffer = holder_.textSection()->buffer();
    return {{buffer.begin(), buffer.end()}, entry_};
  }

 private:
  void handleError(asmjit::Error /*error*/, const char* /*message*/,
                   asmjit::BaseEmitter* /*origin*/) override {
    failed_ = true;
  }

  asmjit::CodeHolder holder_;
  asmjit::Label literals_;
  size_t entry_ = 0;
  bool failed_ = false;
};

}  // namespace keel::core
