// AVX2 and AVX-512, for the System V calling convention.
#include "src/jit/back_end.h"

#if defined(__x86_64__)

#include <asmjit/x86.h>

#include "src/jit/assembly.h"

namespace keel::core {
namespace {

namespace x86 = asmjit::x86;
namespace Inst = x86::Inst;

constexpr x86::Gp kOperands = x86::rdi;
constexpr x86::Gp kConstants = x86::rsi;
constexpr x86::Gp kCount = x86::rdx;
constexpr x86::Gp kRepeats = x86::rcx;
constexpr x86::Gp kStrides = x86::r8;
constexpr x86::Gp kPosition = x86::r9;
constexpr x86::Gp kPointer = x86::r10;
constexpr x86::Gp kFlagged = x86::r11d;

constexpr int kMantissaBits = 23;
// Rounding modes, each with the bit that suppresses the inexact exception.
constexpr int kNearest = 8;
constexpr int kDown = 9;
constexpr int kUp = 10;
// The truth table of a ? b : c, with the register that is overwritten holding a.
constexpr int kSelectTable = 0xCA;

class X86Writer {
 public:
  X86Writer(const Trace& trace, bool is_avx512)
      : is_avx512_(is_avx512),
        lanes_(is_avx512 ? 16 : 8),
        spare_(is_avx512 ? 31 : 15),
        listing_(make_listing(trace, spare_, Overwrites::kAnySource)),
        assembly_(a_, listing_.literals) {}

  MachineCode write() {
    a_.endbr64();
    a_.push(x86::rbp);
    a_.mov(x86::rbp, x86::rsp);
    reserve_stack(listing_.spill_slots * vector_bytes());
    a_.xor_(kFlagged, kFlagged);

    const asmjit::Label repeat = a_.newLabel();
    const asmjit::Label done = a_.newLabel();
    a_.bind(repeat);
    a_.xor_(kPosition.r32(), kPosition.r32());
    for (const Listing::Loop& loop : listing_.loops) write(loop);
    a_.dec(kRepeats);
    a_.jz(done);
    for (int operand = 0; operand < static_cast<int>(listing_.operand_count); ++operand) {
      a_.mov(x86::rax, x86::ptr(kStrides, operand * 8));
      a_.add(x86::ptr(kOperands, operand * 8), x86::rax);
    }
    a_.jmp(repeat);

    a_.bind(done);
    a_.leave();
    a_.xor_(x86::eax, x86::eax);
    a_.test(kFlagged, kFlagged);
    a_.sete(x86::al);
    a_.vzeroupper();
    a_.ret();
    return assembly_.finish();
  }

 private:
  int vector_bytes() const { return lanes_ * 4; }
  x86::Vec vector(uint32_t id) const {
    return is_avx512_ ? x86::Vec(x86::zmm(id)) : x86::Vec(x86::ymm(id));
  }

  // Windows grows a stack only if its pages are touched in order.
  void reserve_stack(size_t bytes) {
    constexpr size_t kStep = 2048;
    for (; bytes > kStep; bytes -= kStep) {
      a_.sub(x86::rsp, kStep);
      a_.test(x86::ptr(x86::rsp), x86::eax);
    }
    a_.sub(x86::rsp, bytes);
    a_.and_(x86::rsp, -vector_bytes());
  }

  void write(const Listing::Loop& loop) {
    const int elements = static_cast<int>(loop.vectors) * lanes_;
    const asmjit::Label top = a_.newLabel();
    const asmjit::Label done = a_.newLabel();
    const auto compare_end = [&] {
      a_.lea(x86::rax, x86::ptr(kPosition, elements));
      a_.cmp(x86::rax, kCount);
    };
    compare_end();
    a_.ja(done);
    a_.align(asmjit::AlignMode::kCode, 16);
    a_.bind(top);
    pointed_operand_ = -1;
    for (const Line& line : loop.lines) write(line);
    a_.add(kPosition, elements);
    compare_end();
    a_.jbe(top);
    a_.bind(done);
  }

  void write(const Line& line) {
    const x86::Vec result = vector(line.result);
    const x86::Vec source = vector(line.sources[0]);
    switch (line.action) {
      case Action::kCompute: compute(line); break;
      case Action::kLoad: widen(line.type, result, element(line)); break;
      case Action::kStore: store(line.type, element(line), source); break;
      case Action::kSpill: a_.vmovaps(slot(line), source); break;
      case Action::kReload: a_.vmovaps(result, slot(line)); break;
      case Action::kFlag: flag(source); break;
      case Action::kLoadScalar: load_scalar(line.type, result, x86::ptr(pointer(line))); break;
      case Action::kLoadConstant: a_.vbroadcastss(result, word(kConstants, line)); break;
      case Action::kLoadLiteral: a_.vbroadcastss(result, word(assembly_.literals(), line)); break;
    }
  }

  x86::Gp pointer(const Line& line) {
    if (pointed_operand_ != line.index) a_.mov(kPointer, x86::ptr(kOperands, line.index * 8));
    pointed_operand_ = line.index;
    return kPointer;
  }
  x86::Mem element(const Line& line) {
    const auto size = static_cast<int>(element_bytes(line.type));
    return x86::ptr(pointer(line), kPosition, size / 2, line.copy * lanes_ * size);
  }
  x86::Mem slot(const Line& line) const { return x86::ptr(x86::rsp, line.index * vector_bytes()); }
  template <typename Base>
  static x86::Mem word(const Base& base, const Line& line) {
    return x86::dword_ptr(base, line.index * 4);
  }

  void widen(DType type, const x86::Vec& result, const asmjit::Operand& source) {
    switch (type) {
      case DType::kInt8: a_.emit(Inst::kIdVpmovsxbd, result, source); break;
      case DType::kUint8: a_.emit(Inst::kIdVpmovzxbd, result, source); break;
      case DType::kInt16: a_.emit(Inst::kIdVpmovsxwd, result, source); break;
      default: a_.emit(Inst::kIdVmovups, result, source);
    }
  }

  void load_scalar(DType type, const x86::Vec& result, const x86::Mem& address) {
    if (type == DType::kFloat32) {
      a_.vbroadcastss(result, address);
      return;
    }
    const bool is_short = type == DType::kInt16;
    const x86::Vec narrow =
        is_short && is_avx512_ ? x86::Vec(result.ymm()) : x86::Vec(result.xmm());
    a_.emit(is_short ? Inst::kIdVpbroadcastw : Inst::kIdVpbroadcastb, narrow, address);
    widen(type, result, narrow);
  }

  void store(DType type, const x86::Mem& address, const x86::Vec& source) {
    const x86::Xmm packed = x86::xmm(spare_);
    if (type == DType::kFloat32) {
      a_.vmovups(address, source);
    } else if (is_avx512_) {
      a_.emit(type == DType::kInt16 ? Inst::kIdVpmovdw : Inst::kIdVpmovdb, address, source);
    } else {
      a_.vextracti128(packed, source.ymm(), 1);
      a_.vpackssdw(packed, source.xmm(), packed);
      if (type == DType::kInt16) {
        a_.vmovdqu(address, packed);
        return;
      }
      a_.emit(type == DType::kInt8 ? Inst::kIdVpacksswb : Inst::kIdVpackuswb, packed, packed,
              packed);
      a_.vmovq(address, packed);
    }
  }

  void flag(const x86::Vec& mask) {
    if (is_avx512_) {
      a_.vpmovd2m(x86::k1, mask);
      a_.kmovw(x86::eax, x86::k1);
    } else {
      a_.vmovmskps(x86::eax, mask);
    }
    a_.or_(kFlagged, x86::eax);
  }

  template <typename... Operands>
  void compare(Inst::Id id, const x86::Vec& result, const Operands&... operands) {
    if (is_avx512_) {
      a_.emit(id, x86::k1, operands...);
      a_.vpmovm2d(result, x86::k1);
    } else {
      a_.emit(id, result, operands...);
    }
  }

  void round(const x86::Vec& result, const x86::Vec& x, int mode) {
    a_.emit(is_avx512_ ? Inst::kIdVrndscaleps : Inst::kIdVroundps, result, x, mode);
  }

  void multiply_add(const x86::Vec& result, const x86::Vec& a, const x86::Vec& b,
                    const x86::Vec& c) {
    if (result == a || result == b) {
      a_.vfmadd213ps(result, result == a ? b : a, c);
      return;
    }
    if (result != c) a_.vmovaps(result, c);
    a_.vfmadd231ps(result, a, b);
  }

  void select(const x86::Vec& result, const x86::Vec& mask, const x86::Vec& a, const x86::Vec& b) {
    if (!is_avx512_) {
      a_.vblendvps(result, b, a, mask);
      return;
    }
    const x86::Vec chosen = vector(spare_);
    a_.vmovaps(chosen, mask);
    a_.vpternlogd(chosen, a, b, kSelectTable);
    a_.vmovaps(result, chosen);
  }

  void compute(const Line& line) {
    const x86::Vec y = vector(line.result);
    const x86::Vec a = vector(line.sources[0]);
    const x86::Vec b = vector(line.sources[1]);
    switch (line.operation) {
      using enum Operation;
      case kSquareRoot: a_.vsqrtps(y, a); break;
      case kRound: round(y, a, kNearest); break;
      case kFloor: round(y, a, kDown); break;
      case kCeiling: round(y, a, kUp); break;
      case kToInteger: a_.vcvttps2dq(y, a); break;
      case kToFloat: a_.vcvtdq2ps(y, a); break;
      case kToExponent: a_.vpslld(y, a, kMantissaBits); break;
      case kFromExponent: a_.vpsrad(y, a, kMantissaBits); break;
      case kAdd: a_.vaddps(y, a, b); break;
      case kSubtract: a_.vsubps(y, a, b); break;
      case kMultiply: a_.vmulps(y, a, b); break;
      case kDivide: a_.vdivps(y, a, b); break;
      // With NaN these give their last operand.
      case kAtLeast: a_.vmaxps(y, b, a); break;
      case kAtMost: a_.vminps(y, b, a); break;
      case kAnd: a_.vandps(y, a, b); break;
      case kOr: a_.vorps(y, a, b); break;
      case kXor: a_.vxorps(y, a, b); break;
      case kEqual: compare(Inst::kIdVcmpps, y, a, b, asmjit::Imm(x86::VCmpImm::kEQ_OQ)); break;
      case kLess: compare(Inst::kIdVcmpps, y, a, b, asmjit::Imm(x86::VCmpImm::kLT_OQ)); break;
      case kLessOrEqual:
        compare(Inst::kIdVcmpps, y, a, b, asmjit::Imm(x86::VCmpImm::kLE_OQ));
        break;
      case kIntegerSubtract: a_.vpsubd(y, a, b); break;
      case kIntegerEqual: compare(Inst::kIdVpcmpeqd, y, a, b); break;
      case kIntegerLess: compare(Inst::kIdVpcmpgtd, y, b, a); break;
      case kMultiplyAdd: multiply_add(y, a, b, vector(line.sources[2])); break;
      case kSelect: select(y, a, b, vector(line.sources[2])); break;
      default: a_.reportError(asmjit::kErrorInvalidInstruction);
    }
  }

  bool is_avx512_;
  int lanes_;
  uint32_t spare_;  // The last register, which holds no value between lines.
  Listing listing_;
  x86::Assembler a_;
  Assembly assembly_;
  int pointed_operand_ = -1;
};

}  // namespace

MachineCode assemble(const Trace& trace, InstructionSet instruction_set) {
  return X86Writer(trace, instruction_set == InstructionSet::kAvx512).write();
}

}  // namespace keel::core

#elif !defined(__aarch64__)

namespace keel::core {

MachineCode assemble(const Trace& /*trace*/, InstructionSet /*instruction_set*/) { return {}; }

}  // namespace keel::core

#endif
